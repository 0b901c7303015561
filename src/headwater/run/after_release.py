"""Carries out what dbt code does outside its database, and on-run-end, once a release is published.

The work is stored before the release, and struck off as it succeeds, so neither a crash nor a failure loses it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from headwater.dbt.secrets import without_secret_values
from headwater.lineage.tags import Tags
from headwater.project.code import digest
from headwater.project.days import shift, start_of
from headwater.project.errors import StepError, reason_of
from headwater.project.policies import SHOW_PII, has_tag, shows_pii
from headwater.project.tables import PII, Grain, Table
from headwater.records import dbt_results, documents, table_days
from headwater.records.dbt_results import Effect, Pending, distinct
from headwater.records.releases import Release

if TYPE_CHECKING:
    from headwater.lake.state import Draft
    from headwater.run.tools import Tools

_LOCK = "after-release"


def store(tools: Tools, run_id: str, draft: Draft) -> None:
    """Store the work that publishing `draft` will call for."""
    outline, log = tools.definitions.outline, tools.dbt_log
    effects = log.effects(draft) if draft.staged else ()
    ends_run = outline.has_on_run_end and not outline.node_ids.keys().isdisjoint(draft.staged)
    if effects or ends_run:
        results = (
            (replace(result, compiled_code=None, comments=()) for result in log.results()) if ends_run else ()
        )
        dbt_results.save(tools.lake.database, Pending(run_id, effects, tuple(results)))
        nodes = {effect.node for effect in effects}
        tables = (table for table, node in outline.node_ids.items() if node in nodes)
        documents.remember(tools.lake.database, {_has_effects(table): True for table in tables})


def store_again(tools: Tools, release: Release) -> None:
    """Have the files of the tables that a rollback or an erasure changed written again."""
    database = tools.lake.database
    keys = {_has_effects(name): name for name in table_days.heads(database, release.number)}
    changed, effects = {change.table for change in release.tables}, list[Effect]()
    for name in sorted(map(keys.__getitem__, documents.recall_many(database, bool, keys))):
        graph, node = tools.definitions.graph, tools.definitions.outline.node_ids.get(name)
        if node is None or changed.isdisjoint({name, *graph.ancestors[name]}):
            continue
        if graph[name].grain is Grain.DAILY and not graph[name].is_view:
            effects += _of_changed_days(tools, release, graph[name], node)
        else:
            effects.append(Effect(node))
    if effects:
        dbt_results.save(database, Pending(release.run_id, distinct(effects)))


def _of_changed_days(tools: Tools, release: Release, table: Table, node: str) -> Iterator[Effect]:
    database, zone, pair = tools.lake.database, tools.settings.timezone, (release.number - 1, release.number)
    parts = (
        part for order in (pair, pair[::-1]) for part in table_days.only_in(database, *order, table.name)
    )
    by_batch = "model.batch" in "".join(table.code.values())
    for day in sorted({part.day for part in parts}):
        yield Effect(node, (start_of(day, zone), start_of(shift(day, 1), zone)), str(day) if by_batch else "")


def carry_out(tools: Tools, progress: Callable[[str], None]) -> tuple[str, ...]:
    """Do all that is due, for this release and earlier ones. Returns a message for each thing that failed."""
    database, failures = tools.lake.database, list[str]()
    if not dbt_results.due(database):
        return ()

    def succeeds(work: Callable[[], object]) -> bool:
        try:
            work()
        except Exception as error:  # the release stands, whatever a hook raises
            failures.append(_describe(tools, error))
            return False
        return True

    progress("dbt's hooks")
    with tools.released_dbt(database.locks.hold(_LOCK)) as session:
        due = dbt_results.due(database)
        if not due or not succeeds(session.start):
            return tuple(failures)
        for effect in distinct(effect for pending in due for effect in pending.effects):
            if succeeds(partial(session.carry_out, effect)):
                due = _strike_off(tools, due, effect)
        for pending in (pending for pending in due if pending.results):
            if not succeeds(partial(session.end_run, pending.results)):
                break
            dbt_results.save(database, replace(pending, results=()))
    return tuple(dict.fromkeys(failures))


def describe_failures(failures: Sequence[str]) -> str:
    lines = "".join(f"\n  {failure}" for failure in failures)
    return f"The release stands, but dbt code failed after it. The next run tries it again.{lines}"


def _strike_off(tools: Tools, due: Sequence[Pending], done: Effect) -> list[Pending]:
    left = []
    for pending in due:
        effects = tuple(e for e in pending.effects if (e.node, e.writes) != (done.node, done.writes))
        left.append(replace(pending, effects=effects))
        if effects != pending.effects:
            dbt_results.save(tools.lake.database, left[-1])
    return left


def _describe(tools: Tools, error: Exception) -> str:
    message = reason_of(error)
    if isinstance(error, StepError) and error.detail:
        tags = Tags(tools.settings, tools.lake.database)
        is_personal = any(has_tag(tags.of_table(name), PII) for name in tools.definitions.graph.tables)
        withheld = f"The engine's message may quote personal values. To see it, run with {SHOW_PII}=1."
        message += f". {withheld if is_personal and not shows_pii() else error.detail}"
    return without_secret_values(message, tools.definitions.outline.environment)


def _has_effects(table: str) -> str:
    return digest("has effects", table)
