"""What a Spark job's lineage says of its row ids, expressions and conditions."""

import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from tests.library.lineage import id_cases, id_programs
from tests.library.lineage.spark_cases import Bench

EXPRESSIONS = {
    "t.select('k', t.v.alias('w'), ids(t))": {},
    "t.withColumn('x', t.v + 1).select((F.col('x') * t.k).alias('y'))": {"y": "(v + 1) * k"},
    "t.select(F.when(t.v.isNull() | t.k.isin(1, 2), 'a b').otherwise(None).alias('x'))": {
        "x": "case when (v is null) or (k in (1, 2)) then 'a b' else null end"
    },
    "join(t, u, 'k').groupBy('k').agg(F.sum(u.v).cast('int').alias('x'))": {"x": "cast(sum(raw.u.v) as int)"},
    "t.select(F.rank().over(Window.partitionBy('k').orderBy(F.desc('v'))).alias('x'))": {
        "x": "rank() over (partition by k order by v desc)"
    },
    "t.selectExpr('k as j', 'v  * 2 as x').fillna(0, 'j')": {"j": "fillna(k, 0)", "x": "v * 2"},
    "m.select(F.transform('_row_ids', lambda e: -e).alias('x'))": {"x": "transform(_row_ids, (x) -> -x)"},
    "t.select((t.v + 1).alias('x')).union(t.select('k'))": {"x": "v + 1 | k"},
    "spark.sql('select k, v + k as x from {t}', t=t)": {"x": "computed from k, v"},
}
CONDITIONS = {
    "spark.sql('select k from {t}', t=t)": [],
    "spark.sql('select k from {t} where v > 1', t=t)": ["SQL: select k from {raw.t} where v > 1"],
    "t.orderBy('v').crossJoin(u.select(F.max('k').alias('x')))": [],
    "t.withColumn('x', t.v * 2).where(F.col('x') > 0).where('k < 3').limit(5)": [
        "filter (v * 2) > 0",
        "filter k < 3",
        "limit 5",
    ],
    "join(t, u.dropna(subset='v').drop('v'), 'k')": [
        "drop rows with nulls in raw.u.v",
        "inner join with raw.u on k",
    ],
    "t.join(u, t.k == u.v, 'anti').dropDuplicates(['k'])": [
        "anti join with raw.u on raw.t.k = raw.u.v",
        "keep one row for each raw.t.k",
    ],
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench("sail", tmp_path_factory.mktemp("sail"))
    yield bench
    bench.spark.stop()


@pytest.mark.parametrize("code", id_cases.CASES)
def test_which_ids_are_lost(bench, code):
    id_cases.check(bench, code)


@pytest.mark.slow
def test_ids_that_are_not_lost_are_right_and_enough(bench):
    assert sum(id_programs.check(bench, seed) for seed in range(100)) > 60


@pytest.mark.slow
@pytest.mark.needs("java")
def test_on_apache_spark(tmp_path):
    command = [sys.executable, "-m", "tests.library.lineage.id_cases", tmp_path]
    assert subprocess.run(command, cwd=Path(__file__).parents[3], check=False).returncode == 0


@pytest.mark.parametrize("code", EXPRESSIONS)
def test_expressions(bench, code):
    assert id_programs.run(bench, code)[0].expressions == EXPRESSIONS[code]


@pytest.mark.parametrize("code", CONDITIONS)
def test_conditions(bench, code):
    assert list(id_programs.run(bench, code)[0].conditions) == CONDITIONS[code]


def test_a_long_expression_is_cut(bench):
    code = "f = t\nfor _ in range(12): f = f.withColumn('v', F.col('v') + F.col('v'))\nf"
    text = id_programs.run(bench, code)[0].expressions["v"]
    assert (len(text), text[-1]) == (240, "…")


def test_no_value_from_a_row_is_recorded(bench):
    code = """
        seen = u.agg(F.max('_row_id')).first()[0]
        f = t.where(f'v < {seen}').where(~t.k.isin(seen, 1)).fillna(seen).limit(seen)
        f = f.withColumn(f'c{seen}', F.lit(str(seen))).withColumn('x', F.expr(f'k + {seen}'))
        f = spark.sql(f'select *, {seen} as `{seen}` from {{f}}', f=f)
        f.select('x', F.col(f'c{seen}').alias('y'), (F.col(f'{seen}') + F.col('v')).alias('z'))
    """
    lineage, rows = id_programs.run(bench, code)
    assert lineage.expressions["z"] == "? + fillna(raw.t.v, ?)"
    assert rows[0]["y"] not in repr([lineage.expressions, lineage.conditions])


def test_the_day_is_shown_alike_each_day(bench):
    lineage, _ = id_programs.run(bench, "t.select(F.lit(day).alias('x'))", date(2024, 2, 2))
    assert lineage.expressions == {"x": "<day>"}


@pytest.mark.parametrize("table", ["t", "m"])
def test_no_rows_give_an_empty_list(bench, table):
    _, rows = id_programs.run(bench, f"{table}.where('k > 9').agg(collect_ids({table}))")
    assert rows == [{"_row_ids": []}]
