"""Finds the debt that shows in the project's files.

It needs no lake, but uses one for the columns of built tables.
"""

from collections.abc import Iterator

from headwater.extensions.debt.edits import Edits
from headwater.extensions.debt.items import DebtItem, item
from headwater.lake.drafts import Draft
from headwater.plan.definitions import Definitions
from headwater.project.phrases import count, some
from headwater.project.tables import REGRESSION, Table


def declared_debt(definitions: Definitions, draft: Draft, edits: Edits) -> Iterator[DebtItem]:
    graph = definitions.graph
    described: dict[str, set[str]] = {}
    for name, table in graph.tables.items():
        head = draft.heads.get(name)
        # Under other code, the published columns may not be the ones that the files describe.
        is_current = head and head.code == graph.code(name) and name not in definitions.sources
        columns = draft.lake.schema(head.schema).names if head and is_current else list(table.notes)
        own = {column.lower() for column, note in table.notes.items() if note.description.strip()}
        inherited = set[str]().union(*(described.get(source.table, ()) for source in table.inputs))
        described[name] = own | (inherited & set(map(str.lower, columns)) if is_current else inherited)

        bare = [c for c in columns if c.lower() not in described[name] and not c.startswith("_")]
        problems = [*_documentation(table, bare), *_checks(definitions, table)]
        if table.materialization == REGRESSION:  # its columns are Headwater's own, and not its author's
            problems = list(_documentation(table, []))
        for problem, message in problems:
            yield item(name, problem, message, edits.advice(table, problem))
        if is_current and (gone := _gone(table, columns)):
            message = f"Declares {count(len(gone), 'column')} that it does not have: {some(gone)}"
            yield item(name, "stale_notes", message, f"Rename or remove each in {edits.file(table)}")
        source = definitions.sources.get(name)
        if source and table.has_rows_by_day and source.contract.fresh_within is None:
            message = "Has no deadline, so nobody is told when it is late"
            yield item(name, "no_deadline", message, f"Add one, such as `fresh_within: 6h`, to {table.file}")


def _documentation(table: Table, bare: list[str]) -> Iterator[tuple[str, str]]:
    if not table.owner.strip():
        yield "no_owner", "Has no owner"
    if not table.description.strip():
        yield "no_description", "Has no description"
    if bare:
        yield "undescribed_columns", f"Has no description for {count(len(bare), 'column')}: {some(bare)}"


def _checks(definitions: Definitions, table: Table) -> Iterator[tuple[str, str]]:
    """Yield a table's missing checks. A view of one table has that table's rows, so is covered by its checks."""
    if table.is_view and len({source.table for source in table.inputs}) == 1:
        return
    # Every contract gets `not_empty` without asking.
    names = [
        rule.config["type"] for rule in definitions.rules.get(table.name, ()) if rule.name != "not_empty"
    ]
    names += (test.check.name for test in definitions.tests.get(table.name, ()))
    if not names:
        yield "no_checks", "Has no check of its own"
    if not any(map(_tests_a_key, names)):
        yield "no_key", "Nothing checks that its rows are unique"


def _tests_a_key(check: str) -> bool:
    """Return whether a check tests a key.

    Checks of distinct counts, or within a row, also have "unique" in their names.
    """
    return "unique" in check and not any(part in check for part in ("unique_value", "within_record"))


def _gone(table: Table, columns: list[str]) -> list[str]:
    present = set(map(str.lower, columns))
    # dbt describes a struct's field as column.field.
    return [name for name in table.notes if not {name.lower(), name.lower().partition(".")[0]} & present]
