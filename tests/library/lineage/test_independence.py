"""Whatever is proved to treat each day on its own gives the same rows over a range as day by day."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from random import Random

import duckdb
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import Window
from pyspark.sql import functions as F

from headwater._compat.pyspark.protocol import plan_of
from headwater._compat.pyspark.recording import recording
from headwater.dbt.independence import sql_verdict
from headwater.lineage.tracing.reach import Independence
from headwater.project.dbt_config import DbtConfig
from headwater.spark.session import open_session
from headwater.spark.tracing.context import TracedJob
from headwater.spark.tracing.jobs import job_verdict
from tests.library.lineage import day_programs
from tests.library.lineage.day_programs import DAILY, DAYS, SCHEMAS

PROVED, OPAQUE, CROSSES = Independence
TABLES = day_programs.tables()


def of_sql(sql, lookback=0, *, knowing_columns=True):
    given = dict.fromkeys(DAILY, lookback)
    if knowing_columns:
        return sql_verdict(DbtConfig(), {}, sql, SCHEMAS, given).independence
    schemas = {name: {"_day": ""} for name in SCHEMAS}
    return sql_verdict(DbtConfig(), {}, sql, schemas, given, list(SCHEMAS)).independence


def inputs(first, last, lookback):
    within = (pc.field("_day") >= first - timedelta(lookback)) & (pc.field("_day") <= last)
    return {name: rows.filter(within) if name in DAILY else rows for name, rows in TABLES.items()}


def assert_range_equals_days(program, rows_between):
    """A row with no day fails its build, so it must be no different either."""
    singly = Counter(row for day in DAYS for row in rows_between(day, day) if row[0] in (day, None))
    assert Counter(rows_between(DAYS[0], DAYS[-1])) == singly, program


@pytest.mark.slow
def test_generated_queries():
    random, proved = Random(17), 0
    with duckdb.connect(config={"threads": 1}) as connection:
        for _ in range(600):
            sql, lookback = day_programs.query(random), random.choice([0, 0, 1, 2])

            def rows_between(first, last, sql=sql, lookback=lookback):
                for name, rows in inputs(first, last, lookback).items():
                    connection.register(name.replace(".", "_"), rows)
                return connection.execute(sql.replace("raw.", "raw_")).fetchall()

            if PROVED in (of_sql(sql, lookback), of_sql(sql, lookback, knowing_columns=False)):
                assert_range_equals_days(sql, rows_between)
                proved += 1
    assert 120 < proved < 400


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """Gives a job's result for some days, and its verdict."""
    spark, folder = open_session("sail"), tmp_path_factory.mktemp("days")

    def planned(code, first=DAYS[0], last=DAYS[-1], lookback=0):
        names, paths = {"spark": spark, "F": F, "Window": Window}, {}
        for name, rows in inputs(first, last, lookback).items():
            if not (path := folder / f"{name}-{first}-{last}-{lookback}.parquet").exists():
                pq.write_table(rows, path)
            paths[str(path),] = name
            names[name[-1]] = spark.read.schema("_day date, k long, v long").parquet(str(path))
        *steps, result = code.splitlines()
        with recording(spark) as requests:
            exec("\n".join([*steps, f"result = {result}"]), names)
        job = TracedJob(SCHEMAS, paths, daily=dict.fromkeys(DAILY, lookback))
        return names["result"], job_verdict(job, requests, plan_of(names["result"])).independence

    yield planned
    spark.stop()


@pytest.mark.slow
def test_generated_jobs(plan):
    random, proved = Random(17), 0
    for _ in range(120):
        code, lookback = day_programs.job(random), random.choice([0, 0, 1, 2])

        def rows_between(first, last, code=code, lookback=lookback):
            return list(map(tuple, plan(code, first, last, lookback)[0].collect()))

        with suppress(AnalysisException):  # Sail cannot plan a few of them
            if plan(code, lookback=lookback)[1] is PROVED:
                assert_range_equals_days(code, rows_between)
                proved += 1
    assert 20 < proved < 80


SQL_CASES = {
    "select _day, k, sum(v) from raw.t group by all": PROVED,
    "select t.*, s.v as w from raw.t left join raw.s using (k)": PROVED,
    "select t.* from raw.s join raw.t using (k) where t.k in (select k from raw.s limit 2)": PROVED,
    "select * from raw.t full join raw.u using (_day, k)": PROVED,
    "select * from raw.t where v = (select max(v) from raw.t x where x._day = t._day)": PROVED,
    "from raw.t pivot (sum(v) for k in (1, 2))": PROVED,
    "unpivot raw.t on k, v": PROVED,
    "select _day from (select *, row_number() over () as n from raw.t)": PROVED,
    "pivot raw.t on k using sum(v)": CROSSES,
    "from raw.t using sample 3": CROSSES,
    "from raw.t tablesample 50%": CROSSES,
    "select t.* from raw.t positional join raw.s": CROSSES,
    "select *, random() from raw.t": CROSSES,
    "select t._day from raw.s left join raw.t using (k)": CROSSES,
    "with recursive r as (from raw.t union select _day, k, v - 1 from r where v > 0) from r": CROSSES,
    "select *, now() from raw.t": OPAQUE,
    "select *, current_date from raw.t": OPAQUE,
    "select t.* from raw.t join read_csv('x.csv') using (k)": OPAQUE,
    "select k from raw.t": OPAQUE,
}
SPARK_CASES = {
    "t.join(u, (t._day == u._day) & (t.k == u.k), 'left').select(t._day, u.v)": PROVED,
    "t.groupBy('_day').pivot('k', [1, 2]).sum('v')": PROVED,
    "t.repartition(2).orderBy('v').fillna(0).dropna().unpivot('_day', ['k', 'v'], 'a', 'b')": PROVED,
    "t.createOrReplaceTempView('a')\nspark.sql('select x.* from a x join a y on x._day = y._day')": PROVED,
    "t.groupBy('_day').pivot('k').sum('v')": CROSSES,
    "t.sample(0.5, seed=1)": CROSSES,
    "t.withColumn('n', F.monotonically_increasing_id())": CROSSES,
    "t.where(F.rand(1) < 0.5)": CROSSES,
    "t.where(t.v > u.select(F.min('v')).scalar())": CROSSES,
    "t.where(F.lit(u.isEmpty()))": CROSSES,
    "t.groupBy('k').applyInPandas(lambda rows: rows, t.schema)": CROSSES,
    "t.mapInPandas(lambda rows: rows, t.schema).dropDuplicates(['k'])": CROSSES,
    "t.groupBy('_day').cogroup(u.groupBy('k')).applyInPandas(lambda a, b: a, t.schema)": CROSSES,
    "t.groupBy('_day').applyInPandas(lambda rows: rows, t.schema)": OPAQUE,
    "t.mapInPandas(lambda rows: rows, t.schema).dropDuplicates(['_day', 'k'])": OPAQUE,
    "t.withColumn('v', F.udf(abs, 'long')('v'))": OPAQUE,
    "t.where(t.v < s.count())": OPAQUE,
}


def test_verdicts_on_sql():
    assert {sql: of_sql(sql) for sql in SQL_CASES} == SQL_CASES


def test_verdicts_on_jobs(plan):
    assert {code: plan(code)[1] for code in SPARK_CASES} == SPARK_CASES


def test_no_function_that_duckdb_calls_volatile_is_proved():
    listed = "select distinct function_name from duckdb_functions() where stability = 'VOLATILE'"
    names = {name for (name,) in duckdb.execute(listed).fetchall()} - {"error", "sleep_ms", "write_log"}
    assert {name for name in names if of_sql(f'select _day, "{name}"() from raw.t') is PROVED} == set()
