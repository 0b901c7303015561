"""A job gives Apache Spark's rows under the default setting, on whichever engine that takes."""

import json
from decimal import Decimal

import pytest

from headwater.project.errors import HeadwaterError
from tests.library.workspace import Workspace, day, errors, statuses

java = pytest.mark.needs("java")
slow = pytest.mark.slow
PRICED = {"id": "bigint", "amount": "decimal(12,2)"}


@pytest.fixture
def no_java(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))


def engines(result):
    return {change.table: change.engines for change in result.release.tables if change.engines}


def test_a_branch_does_not_narrow_the_others(shop, no_java):
    shop.source(columns=PRICED)
    shop.job(
        "out",
        "raw_orders",
        "return raw_orders.select(F.when(F.col('id') == 2, 0).otherwise(F.col('amount')).alias('v'))",
    )
    shop.deliver(1, "1,19.99", "2,5")
    assert engines(shop.run(1)) == {"clean.out": ("Sail",)}
    assert shop.column("select v from clean.out") == [0, Decimal("19.99")]


@pytest.mark.parametrize("has_java", [False, pytest.param(True, marks=[java, slow])])
def test_an_overflow_holds_its_day(shop, request, has_java):
    has_java or request.getfixturevalue("no_java")
    shop.source(columns={"id": "integer", "amount": "integer"})
    shop.job("out", "raw_orders", "return raw_orders.withColumn('v', F.col('id') * F.col('amount'))")
    shop.deliver(1, (50_000, 50_000))
    shop.deliver(2, (2, 3))
    assert statuses(shop.run(1, 2)) == "hp"
    assert shop.column("select v from clean.out") == [6]


MIDWAY = """
    if raw_orders.count() > 1:
        try:
            return raw_orders.select(F.weekday("_day").alias("v"), F.hash("id").alias("h")).cache().localCheckpoint()
        except BaseException:
            pass
    return raw_orders.select(F.lit(-1).alias("v"), F.lit(0).alias("h"))
"""


@java
@slow
def test_a_job_moves_to_spark_midway(shop):
    shop.source()
    shop.job("out", "raw_orders", MIDWAY)
    shop.deliver(6, (1, 1))
    shop.deliver(7, (1, 1), (1, 2))
    assert engines(shop.run(6)) == {"clean.out": ("Sail",)}
    assert engines(shop.run(7)) == {"clean.out": ("Apache Spark",)}
    assert shop.rows("select distinct v, h from clean.out") == [(-1, 0), (6, -1712319331)]


def test_with_no_java_the_run_stops_and_says_why(shop, no_java):
    shop.source()
    shop.job(
        "out", "raw_orders", "rows = raw_orders.withColumn('v', F.weekday('_day'))\nreturn rows.drop('id')"
    )
    shop.deliver(1, (1, 1))
    with pytest.raises(
        HeadwaterError, match=r"spark_jobs/out\.py:5: weekday is not .* Java 17 or 21: \w+ .*install"
    ):
        shop.run(1)
    assert shop.project.status().pipelines[0].held == ()


def test_with_no_java_a_value_that_is_not_proved_holds_its_day(shop, no_java):
    shop.source(columns={"id": "bigint", "amount": "text"})
    shop.job("out", "raw_orders", "return raw_orders.withColumn('v', F.col('amount').cast('date'))")
    shop.deliver(1, (1, "2024-5-1"))
    (error,) = errors(shop.run(1))
    assert "cast(string as date) (spark_jobs/out.py:5)" in str(error)
    assert "2024-5-1" not in str(error)


@java
@slow
def test_with_java_spark_reads_that_value(shop):
    shop.source(columns={"id": "bigint", "amount": "text"})
    shop.job("out", "raw_orders", "return raw_orders.withColumn('v', F.col('amount').cast('date'))")
    shop.deliver(1, (1, "2024-1-9"))
    shop.run(1)
    assert shop.column("select v from clean.out") == [day(9)]


def test_a_misspelt_column_is_the_jobs_own_mistake(shop, no_java):
    shop.source()
    shop.job("out", "raw_orders", "return raw_orders.select('amuont')")
    shop.deliver(1, (1, 1))
    assert "There is no column `amuont`. Did you mean `amount`?" in str(errors(shop.run(1))[0])


UDF = """
    from pyspark.sql import SparkSession, functions as F

    SPARK = SparkSession.builder.getOrCreate()

    @F.udf("bigint")
    def doubled(n):
        return n * 2

    def twice(clean_copy):
        return clean_copy.select(doubled("amount").alias("v")).union(SPARK.range(1))
"""


def test_check_names_each_engine_and_why(shop, no_java):
    shop.source()
    shop.job("copy", "raw_orders", "return raw_orders")
    shop.write("spark_jobs/twice.py", UDF)
    checked = shop.cli("check")
    assert checked.exit_code == 0
    assert "clean.copy runs on Sail" in checked.output
    assert (
        "clean.twice runs on Apache Spark: the UDF doubled (spark_jobs/twice.py:11) is not listed"
        in checked.output
    )
    assert "needs Java" in checked.output
    assert [job["engine"] for job in json.loads(shop.cli("check", "--json").stdout)["engines"]] == [
        "Sail",
        "Apache Spark",
    ]


@java
@slow
def test_jobs_as_people_write_them(shop):
    shop.source()
    shop.job("copy", "raw_orders", "return raw_orders")
    shop.write("spark_jobs/twice.py", UDF)
    query = "with orders as (select raw.orders.amount from raw.orders where id > 1) select sum(o.amount) as v, 'raw.orders' as t from orders o join clean.copy c using (amount)"
    shop.job(
        "total",
        "spark, raw_orders, clean_copy",
        f"spark.conf.set('spark.sql.ansi.enabled', 'false')\nreturn spark.sql({query!r})",
    )
    body = """
        from pyspark.ml.feature import VectorAssembler
        from pyspark.ml.regression import LinearRegression

        rows = VectorAssembler(inputCols=["id"], outputCol="features").transform(spark.table("raw.orders"))
        slope = LinearRegression(labelCol="amount").fit(rows).coefficients[0]
        median = rows.approxQuantile("amount", [0.5], 0)[0]
        return spark.createDataFrame([(round(float(slope), 6), median, spark.conf.get("spark.sql.ansi.enabled"))], "slope double, median double, ansi string")
    """
    shop.job("trend", "spark, raw_orders, clean_total", body)
    shop.deliver(1, (1, 10), (2, 20), (3, 30))
    assert not errors(shop.run(1))
    assert shop.column("select v from clean.twice") == [0, 20, 40, 60]
    assert shop.rows("select v, t from clean.total") == [(50, "raw.orders")]
    assert shop.rows("select slope, median, ansi from clean.trend") == [(10, 20, "true")]
    upstream = shop.cli("lineage", "clean.total.v", "--up").output
    assert "raw.orders" in upstream


def test_sql_on_a_table_that_is_no_input_says_what_to_add(shop, no_java):
    shop.source()
    shop.source("refunds", optional=True)
    shop.job("out", "spark, raw_orders", "return spark.table('raw.refunds')")
    shop.deliver(1, (1, 1))
    assert "give its function the parameter raw_refunds" in str(errors(shop.run(1))[0])


def test_a_plain_join_of_two_inputs(shop, no_java):
    shop.source()
    shop.source("names", {"id": "bigint", "name": "text"}, load="snapshot")
    shop.job("named", "raw_names, raw_orders", "return raw_names.join(raw_orders, 'id', 'right')")
    shop.deliver(1, "1,Ann", name="names", header="id,name")
    for n in (1, 2):
        shop.deliver(n, (1, n), (2, n))
    shop.run(1, 2)
    assert shop.rows("select day(_day), id, name, len(_row_ids) from clean.named") == [
        (1, 1, "Ann", 2),
        (1, 2, None, 1),
        (2, 1, "Ann", 2),
        (2, 2, None, 1),
    ]


def test_several_outputs(shop, no_java):
    shop.source()
    shop.job(
        "split",
        "raw_orders",
        "return {'small': raw_orders.where('amount < 5'), 'large': raw_orders.where('amount >= 5')}",
    )
    shop.job("again", "clean_large", "return clean_large")
    shop.deliver(1, (1, 1), (2, 9))
    shop.run(1)
    assert [shop.column(f"select id from clean.{name}") for name in ("small", "large", "again")] == [
        [1],
        [2],
        [2],
    ]


def test_a_job_over_the_whole_history(shop, no_java):
    shop.source()
    shop.job(
        "firsts",
        "raw_orders",
        "return raw_orders.groupBy('id').agg(F.min('_day').alias('first'))",
        whole=True,
    )
    shop.job("counted", "clean_firsts", "return clean_firsts.agg(F.count('*').alias('n'))")
    shop.job(
        "is_new",
        "raw_orders, clean_firsts",
        "return raw_orders.join(clean_firsts, 'id').where('first = _day')",
    )
    for n, rows in ((2, [(1, 1)]), (3, [(1, 1), (2, 1)]), (1, [(2, 1)])):
        shop.deliver(n, *rows)
        shop.run(n)
    assert shop.rows("select id, day(first) from clean.firsts") == [(1, 2), (2, 1)]
    assert shop.rows("select id, day(_day) from clean.is_new") == [(1, 2), (2, 1)]
    assert shop.column("select n from clean.counted") == [2]


@slow
@pytest.mark.parametrize("function", ["abs", pytest.param("sign", marks=java)])
def test_a_project_path_with_odd_characters(tmp_path, function):
    shop = Workspace(tmp_path / "a [1] 100%41? é#" / "shop")
    shop.source()
    shop.job("out", "raw_orders", f"return raw_orders.withColumn('v', F.{function}('amount'))")
    shop.model("marts.total", "select sum(v) from {{ source('clean', 'out') }}")
    for n in (1, 2):
        shop.deliver(n, (n, 1))
    assert statuses(shop.run(1, 2)) == "pp"
    assert shop.column("from marts.total") == [2]
