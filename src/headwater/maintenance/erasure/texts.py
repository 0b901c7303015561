"""Takes the person out of the database's other records: profiles, messages, reasons and cached causes."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa

from headwater.state import codec, outcomes, schema
from headwater.state.approvals import Approval
from headwater.state.database import Database
from headwater.state.erasures import Erasure
from headwater.state.findings import LEARNED, REJECTED, Finding
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Partition
from headwater.state.profiles import unpacked
from headwater.state.releases import Release
from headwater.state.training_sets import Fitted, TrainingSet

T = TypeVar("T")

# A shorter value, such as the id 7, cannot be told from the counts and words around it.
_DISTINCTIVE = 4
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


class Masking:
    """Replaces the person's values in a text with `?`, as whole words and in any case."""

    def __init__(self, values: Collection[str]) -> None:
        self.values = sorted((v for v in values if len(v) >= _DISTINCTIVE), key=len, reverse=True)
        self._pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, self.values))})(?!\w)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._pattern.sub("?", text) if self.values else text


def mask_values(connection: sa.Connection, mask: Masking) -> None:
    """Mask the person's values in people's reasons, in fitted transforms, and in the findings that quote values."""

    def release(found: Release, _: int) -> Release:
        notes = tuple(replace(note, reason=mask(note.reason)) for note in found.approvals)
        return replace(found, reason=mask(found.reason), approvals=notes)

    _reword(
        connection,
        lambda f: mask(f.message) if f.check.rule == LEARNED or f.check.name == REJECTED else f.message,
    )
    _rewrite(connection, schema.releases, Release, release)
    _rewrite(connection, schema.training_sets, TrainingSet, lambda made, _: _without(made, mask))
    _rewrite(connection, schema.approvals, Approval, lambda a, _: replace(a, reason=mask(a.reason)))
    _rewrite(connection, schema.erasures, Erasure, lambda e, _: replace(e, reason=mask(e.reason)))


def _without(made: TrainingSet, mask: Masking) -> TrainingSet:
    """Return a training set's record with the values masked.

    A one-hot column for the person stays in position, since a model depends on it, but matches nothing.
    """

    def masked(step: Fitted) -> Fitted:
        gone = {place: f"?{place}" for place, text in enumerate(step.categories) if mask(text) != text}
        return replace(
            step,
            fill=mask(step.fill) if isinstance(step.fill, str) else step.fill,
            categories=tuple(gone.get(place, text) for place, text in enumerate(step.categories)),
            outputs=tuple(
                f"{step.column}_erased_{n}" if n in gone else name for n, name in enumerate(step.outputs)
            ),
        )

    return replace(made, fitted=tuple(map(masked, made.fitted)), query=made.query and mask(made.query))


def drop_profiles(database: Database, tables: Collection[str]) -> None:
    """Delete the replaced profiles, and mask or delete all that quotes them. The source feeds `tables`."""
    with database.transaction() as connection:
        shown = _drop_unused_profiles(connection, tables)

        def message(found: Finding) -> str:
            if found.check.rule != LEARNED or found.check.table not in tables:
                return found.message
            # A value that no profile has any more may be the person's, whichever column it was in.
            return _QUOTED.sub(lambda quoted: quoted[0] if quoted[0] in shown else "'?'", found.message)

        _reword(connection, message)
        # A cause names the segment in which a change is concentrated. It is worked out again when it is next shown.
        connection.execute(sa.delete(schema.known).where(schema.known.c.body.startswith('{"cause"')))


def _reword(connection: sa.Connection, message: Callable[[Finding], str]) -> None:
    def finding(found: Finding) -> Finding:
        return replace(found, message=message(found))

    _rewrite(
        connection,
        schema.outcomes,
        Outcome,
        lambda o, _: replace(o, findings=tuple(map(finding, o.findings))),
    )
    _rewrite(connection, schema.approvals, Approval, lambda a, _: replace(a, finding=finding(a.finding)))


def _drop_unused_profiles(connection: sa.Connection, tables: Collection[str]) -> set[str]:
    """Delete the profiles that nothing uses, and return the values in the rest, as a message would quote them."""
    current = {
        row.id for row in connection.execute(sa.select(schema.outcomes.c.id).where(outcomes.is_unsettled()))
    }
    used = {
        codec.load(Partition, row.body).profile
        for row in connection.execute(sa.select(schema.table_days.c.body))
    }

    def note(outcome: Outcome, number: int) -> Outcome:
        # The files of an attempt that another has replaced are not kept, so cannot be profiled again.
        staged = tuple(
            p if number in current or p.table not in tables else replace(p, profile="")
            for p in outcome.staged
        )
        used.update(partition.profile for partition in staged)
        return replace(outcome, staged=staged)

    _rewrite(connection, schema.outcomes, Outcome, note)
    shown, unused = set[str](), []
    for row in connection.execute(sa.select(schema.profiles).execution_options(yield_per=1000)):
        if row.digest in used:
            for column in unpacked(row.body).columns.values():
                shown.update(map(repr, (*column.names.values(), *column.patterns)))
        else:
            unused.append({"key": row.digest})
    if unused:
        connection.execute(
            sa.delete(schema.profiles).where(schema.profiles.c.digest == sa.bindparam("key")), unused
        )
    return shown


def _rewrite(
    connection: sa.Connection, table: sa.Table, kind: type[T], change: Callable[[T, int], T]
) -> None:
    (key,) = table.primary_key
    for row in connection.execute(sa.select(key.label("number"), table.c.body)).all():
        record = codec.load(kind, row.body)
        if (new := change(record, row.number)) != record:
            connection.execute(sa.update(table).where(key == row.number), {"body": codec.dump(new)})
