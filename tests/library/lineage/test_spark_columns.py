"""Column lineage of Spark jobs. The cases are in spark_cases.py."""

import json
import subprocess
import sys
from datetime import date
from functools import cache
from pathlib import Path

import pytest

from tests.library.lineage.links import capture, described
from tests.library.lineage.sample_tables import missing_edges
from tests.library.lineage.spark_cases import CASES, JVM_CASES, Bench, summary, tables_in

BASE = "t.where(t.B > 1).groupBy('k').agg((F.sum('a') + 1).alias('x'), F.max('b').alias('y'))"
UDF = "RATE = 2\ndef scale(a):\n    return a and a * RATE\nt.select(F.udf(lambda a: scale(a), 'long')('a').alias('x'), 'k')"
SELF_JOIN = "other = t.alias('other')\nt.alias('one').join(other, 'k').select('one.a')"
EDITS = [
    (BASE, BASE.replace("t.where(t.B", "t.alias('z').where(F.col('b')"), ""),
    (BASE, BASE.replace("agg(", "agg(F.min('a').alias('added'), "), ""),
    (BASE, BASE.replace("+ 1", "+ 2"), "x"),
    (BASE, BASE.replace("F.sum", "F.sum_distinct"), "x"),
    (BASE, BASE.replace("> 1", "> 2"), "rows"),
    (UDF, "# A note.\n\n" + UDF.replace("(a):", "(b):\n    'Doubles.'").replace("a and a", "b and b"), ""),
    (UDF, UDF.replace("= 2", "= 3"), "x"),
    (UDF, UDF.replace("a * RATE", "a + RATE"), "x"),
    (SELF_JOIN, SELF_JOIN.replace("'one.a'", "'other.a'"), "a"),
    ("t.selectExpr('a + 1 x')", "t.selectExpr('A+1 /* more */ as x')", ""),
    ("t.select(t.a.cast('int'))", "t.select(t.a.cast('string'))", "a"),
    ("t.fillna({'a': 0, 'k': 0})", "t.fillna({'a': 1, 'k': 0})", "a"),
    ("spark.sql('select a from {t}', t=t)", "spark.sql('SELECT z.a FROM {t} z', t=t)", ""),
]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench("sail", tmp_path_factory.mktemp("sail"))
    yield bench
    bench.spark.stop()


@pytest.fixture(scope="module")
def on_sail(bench):
    return cache(lambda code, perturbed=(None, None): bench.run(code, perturbed))


@pytest.fixture(scope="module")
def on_apache_spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jvm")
    command = [sys.executable, "-m", "tests.library.lineage.spark_cases", folder]
    subprocess.run(command, cwd=Path(__file__).parents[3], check=True)
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("code", CASES)
def test_links_on_sail(on_sail, code):
    lineage, _ = on_sail(code)
    assert described(lineage) == CASES[code]
    assert (len(lineage.logic) == len(lineage.columns)) == ("?" not in CASES[code])


@pytest.mark.slow
@pytest.mark.needs("java")
def test_apache_spark_gives_the_same_links_and_logic(on_sail, on_apache_spark):
    assert {code: links for code, (links, *_) in on_apache_spark.items()} == CASES | JVM_CASES
    assert {code: on_apache_spark[code] for code in CASES} == {
        code: summary(on_sail(code)[0]) for code in CASES
    }


@pytest.mark.parametrize("code", CASES)
def test_no_edge_is_missing(on_sail, code):
    lineage, rows = on_sail(code)

    def run(table, column):
        return on_sail(code, (table, column))[1] if table else rows

    assert missing_edges(lineage, tables_in(code), run) == []


@pytest.mark.parametrize(("before", "after", "touched"), EDITS)
def test_logic_changes_with_what_an_edit_touches(on_sail, before, after, touched):
    (old, _), (new, _) = on_sail(before), on_sail(after)
    changed = [name for name in old.columns if old.logic[name] != new.logic[name]]
    assert [*changed, *(["rows"] if old.row_logic != new.row_logic else [])] == touched.split()


def test_logic_is_the_same_each_day(bench):
    code = """n.where(f"d <= '{day}'").select(F.lit(day).alias('x'), F.lit(day.replace(day=1)).alias('y'))"""
    assert bench.run(code, day=date(2024, 2, 2))[0] == bench.run(code, day=date(2024, 3, 3))[0]


def test_a_wide_plan_of_many_steps(bench):
    code = """
        frame = t.select('a', *[(t.k + i).alias(f'c{i}') for i in range(500)])
        frame = frame.select('a', F.greatest(*[f'c{i}' for i in range(499)]).alias('x'), 'c499')
        for _ in range(200):
            frame = frame.withColumn('a', F.col('a') + 1)
        frame
    """
    assert described(bench.run(code)[0]) == "a = t.a:T; x = t.k:T; c499 = t.k:T"


def test_a_run_traces_a_udf_through_the_project_s_modules(shop, monkeypatch):
    shop.source()
    shop.deliver(1, (1, 5))
    body = """
        from spark_jobs import money
        return raw_orders.select('id', F.udf(lambda amount: money.cents(amount), 'long')('amount').alias('cents'))
    """
    shop.job("cents", "raw_orders", body)
    lineages, logics = capture(monkeypatch), []
    for text in (
        "def cents(x): return x * 100",
        "OTHER = 1\ndef cents(y): return y * 100",
        "def cents(x): return x",
    ):
        shop.write("spark_jobs/money.py", text)
        shop.run(1)
        assert described(lineages["clean.cents"]).startswith("id = orders.id; cents = orders.amount:T")
        logics.append(lineages["clean.cents"].logic)
    assert logics[0] == logics[1]
    assert [name for name in logics[0] if logics[0][name] != logics[2][name]] == ["cents"]
