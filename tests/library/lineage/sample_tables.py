"""The tables that the cases of column lineage read, and a check of links against real results."""

import random
from collections import Counter
from datetime import date

import duckdb
import pyarrow as pa

SCHEMAS = {
    "raw.t": {"k": "BIGINT", "a": "BIGINT", "B": "BIGINT"},
    "raw.u": {"k": "BIGINT", "c": "BIGINT"},
    "raw.n": {"s": "STRUCT(x BIGINT, y BIGINT)", "l": "BIGINT[]", "unit": "VARCHAR", "d": "DATE"},
}
_ROWS = 12


def _cell(kind, rng):
    if kind.startswith("STRUCT"):
        return {"x": rng.randrange(5), "y": rng.randrange(5)}
    if kind == "BIGINT[]":
        return [rng.randrange(5) for _ in range(rng.randrange(4))]
    if kind == "VARCHAR":
        return rng.choice(["year", "month", None])
    if kind == "DATE":
        return date(2024, rng.randint(1, 12), 15)
    return rng.choice([*range(5), None])


def rows_of(table, perturbed=None):
    """The same rows each time, but for new values in the column named."""
    columns = {}
    for name, kind in SCHEMAS[table].items():
        rng = random.Random(f"{table} {name} {name == perturbed}")
        columns[name] = [_cell(kind, rng) for _ in range(_ROWS)]
    typed = ", ".join(f"null::{kind} as {name}" for name, kind in SCHEMAS[table].items())
    return pa.table(columns, duckdb.sql(f"select {typed}").to_arrow_table().schema)


def missing_edges(lineage, tables, run):
    """The input columns that changed outputs with no link to them. `run(table, column)` perturbs one."""
    before, missing = run(None, None), []
    for table in tables:
        for column in SCHEMAS[table]:
            unlinked = [
                name
                for name, links in lineage.columns.items()
                if not any((link.table, link.column) == (table, column) for link in (*links, *lineage.rows))
            ]
            if unlinked and _bag(before, unlinked) != _bag(run(table, column), unlinked):
                missing.append(f"{table}.{column}")
    return missing


def _bag(rows, names):
    return Counter(repr([row.get(name) for name in names]) for row in rows)
