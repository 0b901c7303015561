"""A contract's rules are proved in plain SQL for just the rows that GX passes."""

import subprocess
import sys

import duckdb
import pytest

from headwater.checks.contract_proof import contract_check, passes_contract
from headwater.checks.gate import Gate
from headwater.checks.suites import Rule, contract_rules
from headwater.lake import duck
from headwater.project.contracts import load_sources
from tests.library.workspace import day

REQUIRED = {"type": "double", "required": True}


@pytest.mark.parametrize(
    ("settings", "rows", "passes"),
    [
        ({}, "(1, 1, 1), (2, null, null)", True),
        ({}, "(1, 1, 1)", False),
        ({"allow_empty": True}, "(1, 1, 1)", True),
        ({"key": ["a"]}, "(1, 1, 1), (2, 1, 1)", True),
        ({"key": ["a"]}, "(1, 1, 1), (2, 1, 1), (2, 1, 2)", False),
        ({"key": ["a"]}, "(1, 1, 1), (2, null, 1)", False),
        ({"key": ["a", "b"]}, "(1, 1, 1), (2, 1, 1), (2, 1, 2)", True),
        ({"key": ["a", "b"]}, "(1, 1, 1), (2, 1, 2), (2, 1, 2)", False),
        ({"key": ["b"]}, "(1, 1, 1), (2, 1, '0.0'::double), (2, 1, '-0.0'::double)", False),
        ({"b": REQUIRED}, "(1, 1, 1), (2, null, 'inf'::double)", True),
        ({"b": REQUIRED}, "(1, 1, 1), (2, 1, 'nan'::double)", False),
        ({"b": REQUIRED | {"since": day(2)}}, "(1, 1, null), (2, 1, 1)", True),
        ({"b": REQUIRED | {"since": day(2)}}, "(1, 1, 1), (2, 1, null)", False),
    ],
)
def test_the_proof_agrees_with_gx(shop, settings, rows, passes):
    others = {name: value for name, value in settings.items() if name != "b"}
    shop.source(columns={"a": "bigint", "b": settings.get("b", "double")}, **others)
    (source,) = load_sources(shop.project.settings)
    rules, days = contract_rules(source.contract, "orders.yml"), [day(1), day(2)]

    def rows_of(days):
        typed = f"select date '{day(1)}' + n - 1 as _day, a::bigint a, b::double b from (values {rows}) t(n, a, b)"
        return f"from ({typed}) where _day in {duck.day_list(days)}"

    with duckdb.connect() as connection:
        sizes = {each: len(connection.execute(rows_of([each])).fetchall()) for each in days}
        assert passes_contract(connection, rules, rows_of(days), sizes) is passes
        judged = Gate(shop.root, connection, "UTC").check(source.table, rules, rows_of, days)
    assert (not judged.findings) is passes
    assert judged.checks == [contract_check(source.table.name, rule) for rule in rules]


def test_a_suites_rule_is_never_proved():
    rule = Rule({"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "a"}}, "suite.json")
    assert not passes_contract(duckdb.connect(), [rule], "select 1 as a", {day(1): 1})


@pytest.mark.slow
def test_good_days_of_a_source_with_no_suite_do_not_load_gx(shop):
    shop.source(key=["id"])
    for n in range(1, 11):
        shop.deliver(n, *((10 * n + row, 5 + (n * row) % 7) for row in range(10)))
    run = f"assert headwater.open().run('shop', '{day(1)}', '{day(10)}').release"
    script = f"import sys, headwater; {run}; assert 'great_expectations' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=shop.root, check=True)
