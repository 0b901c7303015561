"""Runs the dbt code that waits for a release: writes outside dbt's database, and on-run-end.

The work is stored before the release, and each piece is removed once it succeeds, so neither a crash nor a failure
loses it.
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
from headwater.project.tables import PII, Table, TableKind
from headwater.state import dbt_results, documents, partitions
from headwater.state.dbt_results import Effect, Pending, distinct
from headwater.state.releases import Release

if TYPE_CHECKING:
    from headwater.execute.context import RunContext
    from headwater.lake.drafts import Draft

_LOCK = "after-release"


def store(context: RunContext, run_id: str, draft: Draft) -> None:
    """Store the work that will be due once `draft` is published."""
    outline, log = context.definitions.outline, context.dbt_log
    effects = log.effects(draft) if draft.staged else ()
    ends_run = outline.has_on_run_end and not outline.node_ids.keys().isdisjoint(draft.staged)
    results = (
        (replace(result, compiled_code=None, comments=()) for result in log.results()) if ends_run else ()
    )
    # Saved even if there is none, since it replaces what the run stored before a conflict.
    dbt_results.save(context.lake.database, Pending(run_id, effects, tuple(results)))
    if nodes := {effect.node for effect in effects}:
        tables = (table for table, node in outline.node_ids.items() if node in nodes)
        documents.remember(context.lake.database, {_has_effects(table): True for table in tables})


def store_again(context: RunContext, release: Release) -> None:
    """Store the work of exporting again the tables that a rollback or an erasure has changed."""
    database = context.lake.database
    keys = {_has_effects(name): name for name in partitions.heads(database, release.number)}
    changed, effects = {change.table for change in release.tables}, list[Effect]()
    for name in sorted(map(keys.__getitem__, documents.recall_many(database, bool, keys))):
        graph, node = context.definitions.graph, context.definitions.outline.node_ids.get(name)
        if node is None or changed.isdisjoint({name, *graph.ancestors[name]}):
            continue
        if graph[name].kind is TableKind.DAILY and not graph[name].is_view:
            effects += _of_changed_days(context, release, graph[name], node)
        else:
            effects.append(Effect(node))
    if effects:
        dbt_results.save(database, Pending(release.run_id, distinct(effects)))


def _of_changed_days(context: RunContext, release: Release, table: Table, node: str) -> Iterator[Effect]:
    """Yield an effect for each day of a daily model that a release changed."""
    database, zone, pair = (
        context.lake.database,
        context.settings.timezone,
        (release.number - 1, release.number),
    )
    changed = (
        each for order in (pair, pair[::-1]) for each in partitions.only_in(database, *order, table.name)
    )
    for day in sorted({partition.day for partition in changed}):
        yield Effect(
            node,
            (start_of(day, zone), start_of(shift(day, 1), zone)),
            str(day) if table.dbt.uses_batch else "",
        )


def carry_out(context: RunContext, progress: Callable[[str], None]) -> tuple[str, ...]:
    """Do the work that is due for this release and earlier ones. Returns a message for each failure."""
    database, failures = context.lake.database, list[str]()
    if not dbt_results.due(database):
        return ()

    def succeeds(work: Callable[[], object]) -> bool:
        try:
            work()
        except Exception as error:  # the release stands, whatever dbt or a hook raises
            failures.append(_describe(context, error))
            return False
        return True

    progress("dbt's hooks")
    succeeds(partial(_run_due, context, succeeds))
    return tuple(dict.fromkeys(failures))


def _run_due(context: RunContext, succeeds: Callable[[Callable[[], object]], bool]) -> None:
    """Run each piece of the work that is due through `succeeds`, and remove those that do."""
    database, outline = context.lake.database, context.definitions.outline
    hidden = {outline.node_ids[table.name]: table.dbt.hidden_columns for table in outline.tables}
    with context.engines.released_dbt(database.locks.hold(_LOCK)) as session:
        if not (due := dbt_results.due(database)):
            return
        session.start()
        for effect in distinct(effect for pending in due for effect in pending.effects):
            if succeeds(partial(session.carry_out, effect, hidden.get(effect.node, {}))):
                due = _remove_done(context, due, effect)
        for pending in (pending for pending in due if pending.results):
            session.end_run(pending.results)
            dbt_results.save(database, replace(pending, results=()))


def describe_failures(failures: Sequence[str]) -> str:
    lines = "".join(f"\n  {failure}" for failure in failures)
    return f"The release stands, but dbt code failed after it. The next run tries it again.{lines}"


def _remove_done(context: RunContext, due: Sequence[Pending], done: Effect) -> list[Pending]:
    """Remove a finished effect from the stored work, and return what is left."""
    left = []
    for pending in due:
        effects = tuple(e for e in pending.effects if (e.node, e.writes) != (done.node, done.writes))
        left.append(replace(pending, effects=effects))
        if effects != pending.effects:
            dbt_results.save(context.lake.database, left[-1])
    return left


def _describe(context: RunContext, error: Exception) -> str:
    message = reason_of(error)
    if isinstance(error, StepError) and error.detail:
        tags = Tags(context.settings, context.lake.database)
        is_personal = any(has_tag(tags.of_table(name), PII) for name in context.definitions.graph.tables)
        withheld = f"The engine's message may quote personal values. To see it, run with {SHOW_PII}=1."
        message += f". {withheld if is_personal and not shows_pii() else error.detail}"
    return without_secret_values(message, context.definitions.outline.environment)


def _has_effects(table: str) -> str:
    """Return the key of the stored note that a table's node writes outside dbt's database."""
    return digest("has effects", table)
