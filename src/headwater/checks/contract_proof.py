"""Proves that rows pass a contract's rules, without loading Great Expectations.

It never says that they fail. Where it finds no proof, GX judges the rows and words the findings.
"""

from collections.abc import Mapping, Sequence
from datetime import date

import duckdb

from headwater.checks.repeats import may_repeat
from headwater.checks.suites import Rule, columns_of, identity_of
from headwater.lake import duck
from headwater.project.tables import DAY
from headwater.state.findings import Check, Severity


def passes_contract(
    connection: duck.Connection, rules: Sequence[Rule], rows: str, sizes: Mapping[date, int]
) -> bool:
    """Return whether every day is sure to pass the rules. `rows` is a query for them, and `sizes` counts each day's."""
    by_name: dict[str | None, list[Rule]] = {"required": [], "key": [], "not_empty": []}
    for rule in rules:
        if rule.name not in by_name:
            return False
        by_name[rule.name].append(rule)
    if by_name["not_empty"] and not all(sizes.values()):
        return False
    try:
        return not _lack_a_value(connection, by_name["required"], rows) and not any(
            _may_repeat_a_key(connection, rule, rows) for rule in by_name["key"]
        )
    except duckdb.Error:
        return False


def contract_check(table: str, rule: Rule) -> Check:
    """Return the check that a contract's rule is reported as."""
    kind, arguments = rule.config["type"], rule.config["kwargs"]
    columns = ", ".join(columns_of(arguments)) or None
    return Check(table, columns, rule.name or kind, Severity.ERROR, identity_of(kind, arguments))


def _lack_a_value(connection: duck.Connection, required: Sequence[Rule], rows: str) -> bool:
    if not required:
        return False
    types = duck.columns_of(connection, rows)

    def is_missing(rule: Rule) -> str:
        arguments = rule.config["kwargs"]
        column = duck.quote(arguments["column"])
        is_float = types.get(arguments["column"]) in ("FLOAT", "DOUBLE")
        missing = f"({column} is null or isnan({column}))" if is_float else f"{column} is null"
        if since := arguments.get("row_condition"):
            return f"({missing} and {DAY} >= {duck.literal(since['parameter'])})"
        return missing

    query = f"select count(*) from ({rows}) where {' or '.join(map(is_missing, required))}"
    return connection.execute(query).fetchall() != [(0,)]


def _may_repeat_a_key(connection: duck.Connection, key: Rule, rows: str) -> bool:
    columns = ", ".join(map(duck.quote, (*columns_of(key.config["kwargs"]), DAY)))
    return may_repeat(connection.execute(f"select hash({columns}) as key from ({rows})").fetchnumpy()["key"])
