"""Puts the scrubbed table-days in the place of the old, in every kept release and held day, in one transaction."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from headwater.lake.publish import PUBLISHING, Landing, publishing
from headwater.lake.state import Draft, Published
from headwater.lineage.emitter import Emitter
from headwater.records import erasures, schema
from headwater.records.erasures import Erasure
from headwater.records.releases import Kind
from headwater.records.runs import Run
from headwater.records.table_days import Change
from headwater.run.batch import publication
from headwater.run.tools import Tools
from headwater.upkeep.chores import proposal_of
from headwater.upkeep.erasure.history import History, Stored
from headwater.upkeep.erasure.rewrite import Rewrite


def commit(tools: Tools, run: Run, history: History, erasure: Erasure, given_up: Sequence[Stored]) -> Erasure:
    """Tables of the latest release also get a release of their own, which is how other engines learn of it."""
    lake, scrubbed = tools.lake, history.scrubbed
    rewrite = Rewrite.prepare(history, given_up)
    with lake.database.locks.hold(PUBLISHING):
        draft = Draft(Published(lake))
        for stored in (stored for stored in rewrite.moved if stored.until == schema.STILL_CURRENT):
            draft.apply(Change(stored.part.table, stored.head, (scrubbed.of(stored.part),)))
        proposal, landings = proposal_of(tools, run, draft, Kind.ERASURE), []
        if proposal.release:
            erasure = replace(erasure, release=draft.base.release + 1)
            release = replace(
                proposal.release,
                number=draft.base.release + 1,
                published_at=datetime.now(UTC),
                user=erasure.user,
                reason=erasure.reason,
            )
            landings.append(Landing(release, proposal.changes, proposal.footprint))
        steps = [publication(tools.settings, draft.base, landing) for landing in landings]
        with publishing(draft.base, landings) as connection:
            rewrite.apply(connection)
            erasures.update(connection, erasure)
            emitter = Emitter(tools.settings, lake.database, run, tools.parent)
            events = [event for step in steps for event in emitter.atomic(step, connection)]
    emitter.send(events)
    emitter.close()
    return erasure
