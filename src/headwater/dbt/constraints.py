"""Turns a daily model's enforced keys into tests, since DuckDB enforces them only within the days being built."""

from collections.abc import Iterator
from typing import Any

from headwater.dbt.outline import DataTest
from headwater.lake.duck import quote, quote_table
from headwater.project.tables import DAY
from headwater.records.findings import Check, Severity

_KEYS = ("unique", "primary_key")


def key_tests(node: Any, table: str) -> Iterator[DataTest]:
    """One test for each key that rows of different days could share."""
    if not node.config.contract.enforced:
        return
    keys = [
        (quote(column.name) if column.quote else column.name,)
        for column in node.columns.values()
        if any(constraint.type in _KEYS for constraint in column.constraints)
    ]
    keys += [tuple(constraint.columns) for constraint in node.constraints if constraint.type in _KEYS]
    for key in dict.fromkeys(key for key in keys if key and DAY not in key):
        listed, present = ", ".join(key), " and ".join(f"{column} is not null" for column in key)
        # The same columns as dbt's `unique` gives, by which failures are narrowed to the new days.
        shown = listed if key[1:] else f"{listed} as unique_field"
        yield DataTest(
            id=f"{node.unique_id} key {listed}",
            check=Check(table, listed, "unique", Severity.ERROR, f"key {listed}"),
            tables=(table,),
            code={},
            builtin=None if key[1:] else "unique",
            sql=f"select {shown}, count(*) as n_records from {quote_table(table)} "
            f"where {present} group by {listed} having count(*) > 1",
        )
