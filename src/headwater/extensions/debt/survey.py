"""Collects all of a project's debt, before it is narrowed to a reader and scored."""

from collections import defaultdict
from dataclasses import dataclass

from headwater.execute.context import RunContext
from headwater.execute.status import lake_status
from headwater.extensions.debt.declared import declared_debt
from headwater.extensions.debt.edits import Edits
from headwater.extensions.debt.findings import findings_debt
from headwater.extensions.debt.freshness import freshness_debt
from headwater.extensions.debt.items import DebtItem, item
from headwater.extensions.debt.unused import Unused, find_unused
from headwater.lake.drafts import Draft, Published
from headwater.lineage.derivations import is_own
from headwater.lineage.graph import LineageGraph
from headwater.project.errors import UsageError
from headwater.project.exposures import Exposure
from headwater.project.tables import QUARANTINE
from headwater.state import day_states

_MAX_UNUSED_DAYS = 3660


@dataclass(frozen=True)
class SurveyedTable:
    """What scoring and access checks need to know about one table."""

    name: str
    pipelines: frozenset[str]
    published: bool
    outside_readers: tuple[str, ...]  # the datasets that other producers make from it
    owner: str = ""
    tags: tuple[str, ...] = ()  # as declared, on it or on its columns
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class DebtSurvey:
    """All the problems of a project, with the tables and exposures needed to score them."""

    release: int | None
    tables: tuple[SurveyedTable, ...]  # each after those that it reads
    exposures: tuple[Exposure, ...]
    items: tuple[DebtItem, ...]
    unused: tuple[Unused, ...]
    too_new: tuple[str, ...]  # not used either, but not watched for long enough
    unused_days: int


def survey(context: RunContext, unused_days: int) -> DebtSurvey:
    """Return all of a project's debt. A table counts as unused after `unused_days` without a query."""
    if not 0 <= unused_days <= _MAX_UNUSED_DAYS:
        raise UsageError(f"Look back between 0 and {_MAX_UNUSED_DAYS:,} days for use, not {unused_days}.")
    definitions, database = context.definitions, context.lake.database
    graph, exposures = definitions.graph, definitions.outline.exposures
    status = lake_status(context, None, None)
    draft, lineage = Draft(Published(context.lake, status.release or 0)), LineageGraph(database)

    # A test's stored failures have no properties file in which to declare anything.
    failures = {name for name, node in definitions.outline.node_ids.items() if node.startswith("test.")}
    declared = declared_debt(definitions, draft, Edits(context.settings, definitions.outline))
    items = [found for found in declared if found.table not in failures]
    # In a fresh checkout, every source would otherwise be late.
    for pipeline in status.pipelines if day_states.pipelines(database) else ():
        items += (*freshness_debt(graph, draft, pipeline), *findings_debt(definitions, draft, pipeline))

    def outside(name: str) -> tuple[str, ...]:
        return tuple(reader for reader in lineage.readers(name) if not is_own(reader))

    pipelines = defaultdict(set)
    for name in graph.pipelines:
        for member in graph.members(name):
            pipelines[member].add(name)
    tables = [
        SurveyedTable(
            name,
            frozenset(pipelines[name]),
            name in draft.heads,
            outside(name),
            table.owner.strip(),
            (*table.tags, *(tag for note in table.notes.values() for tag in note.tags)),
            tuple(source.table for source in table.inputs if source.table != name),
        )
        for name, table in graph.tables.items()
    ]
    for name in (name for name in status.abandoned if not name.startswith(f"{QUARANTINE}.")):
        built_by = {made.pipeline for made in lineage.attempts(name)}
        tables.append(SurveyedTable(name, frozenset(built_by - {""}), True, outside(name)))
        action = f"Restore its file, or once nobody reads it: `headwater drop {name}`"
        items.append(item(name, "abandoned", "Is still published, but nothing builds it now", action))

    consumed = {name for exposure in exposures for name in exposure.tables}
    consumed.update(table.name for table in tables if table.outside_readers)
    published = [table.name for table in tables if table.published]
    unused, too_new = find_unused(database, graph, published, consumed, unused_days)
    # A table that two pipelines build has each problem once.
    once = {(found.table, found.problem): found for found in items}
    return DebtSurvey(
        status.release,
        tuple(tables),
        exposures,
        tuple(once.values()),
        tuple(unused),
        tuple(too_new),
        unused_days,
    )
