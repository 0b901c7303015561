"""Every listed step is compared with Apache Spark: its rows, and the names, order and types of its columns."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import Window
from pyspark.sql.connect import functions as F

from headwater.spark import collect_ids, distinct, ids, join, union
from headwater.spark.sail.relations import STEPS
from tests.library.spark.edge_values import write_edge_values
from tests.library.spark.engines import FAILED, UNLISTED, Engines

pytestmark = [pytest.mark.slow, pytest.mark.needs("java")]


def few(rows, *columns):
    return rows.where("id < 30").select("id", *columns)


def keyed(rows, key, name):
    return rows.where("id < 26").select(F.col(key).alias("k"), F.col("id").alias(name))


def traced(rows, key="g"):
    return rows.where("id < 20").select(F.col(key).alias("k"), F.col("id").cast("bigint").alias("_row_id"))


def aliased(rows, how):
    a, b = few(rows, "int").alias("a"), few(rows, "bigint").alias("B")
    return a.join(b, (F.col("a.int") == F.col("b.bigint")) & (F.col("a.id") != F.col("b.id")), how).select(
        "a.*"
    )


def by_frames(rows):
    a, b = keyed(rows, "int", "x"), keyed(rows, "int2", "y")
    return a.join(b, a.k == b["k"], "left").drop(b.k).withColumn("z", a.k % 2)


def flagged(rows, how):
    """The flag is a constant until the join adds nulls to it."""
    flags = rows.where("id % 2 = 0").select("id", F.lit("even").alias("flag"))
    every = rows.select("id")
    joined = flags.join(every, "id", how) if how == "right" else every.join(flags, "id", how)
    return joined.orderBy("flag", "id").limit(5)


def regrouped(rows):
    return rows.groupBy("g", "id").count().drop("id")


JOINS = ("inner", "left", "right", "full", "left_semi", "left_anti")
LISTED = {
    **{
        f"{how} join of {one} and {other}": lambda r, a=one, b=other, how=how: keyed(r, a, "x").join(
            keyed(r, b, "y"), "K", how
        )
        for one, other, kinds in (
            ("int", "bigint", JOINS),
            ("double", "double2", ("full",)),
            ("decimal", "int", ("right",)),
        )
        for how in kinds
    },
    **{
        f"{how} join on a condition": lambda r, how=how: aliased(r, how)
        for how in ("inner", "full", "left_anti")
    },
    "join by frames' columns": by_frames,
    "null-safe join": lambda r: keyed(r, "string", "x").join(
        few(r, "string2"), F.col("k").eqNullSafe(F.col("string2"))
    ),
    "a total that is filtered out": lambda r: r.agg(F.count("id").alias("n")).where(F.col("n").isNull()),
    "a total that is joined and filtered out": lambda r: (
        r.agg(F.max("id")).join(few(r), F.lit(True), "left").where(F.lit(False))
    ),
    "cross join": lambda r: keyed(r, "int", "x").crossJoin(F.broadcast(r.agg(F.max("date")))),
    "union widens": lambda r: (
        few(r, "int", "int", "date").union(few(r, "decimal", "double", "timestamp")).toDF(*"abcd")
    ),
    "union by name": lambda r: few(r, "int", "numbers").unionByName(
        r.select("numeral", "ID"), allowMissingColumns=True
    ),
    "columns": lambda r: (
        few(r, "int", "string").withColumns({"INT": F.lit(1), "n": F.col("int")}).drop("String", "none")
    ),
    "renames": lambda r: (
        few(r, "int").withColumnsRenamed({"ID": "a", "a": "b.c", "none": "d"}).select("`b.c`", "int")
    ),
    "default names": lambda r: r.groupBy("Boolean").agg(
        F.sum("INT"), F.count("*"), F.mean("int"), F.min(r.date)
    ),
    "a mean keeps its spelling": lambda r: r.groupBy("boolean").agg({"int": "mean", "g": "avg"}),
    "a cast keeps its name": lambda r: few(r, F.col("int").cast("string"), F.explode_outer("words")),
    "fill": lambda r: (
        few(r, "int", "double", "decimal", "string", "boolean", "date").fillna(2.5).fillna("?").fillna(True)
    ),
    "fill a long decimal": lambda r: few(r, F.col("decimal").cast("decimal(38,20)")).fillna(0),
    "fill by column": lambda r: (
        few(r, "int", "double", "string").fillna({"double": 0, "string": "?"}).fillna(7, ["int"])
    ),
    "drop nulls": lambda r: r.select("id", "int", "double", "words").dropna(),
    "drop rows of nulls": lambda r: r.dropna(thresh=2, subset=["boolean", "double", "date"]).select("id"),
    "group by doubles": lambda r: r.groupBy("double", F.upper("time").alias("t")).count(),
    "group by a unique key and its items": lambda r: regrouped(
        r.select("g").distinct().withColumn("id", F.explode(F.array(F.lit("a"), F.lit("b"))))
    ),
    "group again after a join": lambda r: regrouped(
        r.groupBy("g").count().join(r.select("g", "id"), "g").groupBy("g", "id").count()
    ),
    "group by a row number and its items": lambda r: regrouped(
        r.select(F.row_number().over(Window.orderBy("id")).alias("g")).withColumn(
            "id", F.explode(F.array(F.lit("a"), F.lit("b")))
        )
    ),
    "distinct": lambda r: r.select("double", "boolean").repartition(3, "boolean").distinct(),
    "first of each": lambda r: r.select("id", "int", "date").coalesce(1).dropDuplicates(["int"]),
    "filter, then divide": lambda r: r.where("int2 <> 0").select(
        "int2", (F.col("int") / F.col("int2")).alias("v")
    ),
    "filter, divide, and filter again": lambda r: (
        r.where("int2 <> 0").select("id", (F.col("int") / F.col("int2")).alias("v")).where("v > 1")
    ),
    "filter, cast, and drop nulls": lambda r: (
        r.where(F.col("numeral").isin("+7", "007")).select("id", F.col("numeral").cast("int")).dropna()
    ),
    "latest of each": lambda r: r.select(
        "id", F.row_number().over(Window.partitionBy("date").orderBy(F.desc("id"))).alias("n")
    ).where("n = 1"),
    "local rows": lambda r: r.sparkSession.createDataFrame(
        [(1, "é", Decimal("1.5")), (None, None, None)], "a int, b string, c decimal(5,2)"
    ),
    "range": lambda r: r.sparkSession.range(3, 6).select("*"),
    "SQL text": lambda r: r.selectExpr(
        "id",
        "case when `int` between -1 and 7 and not `boolean` or `string` not like 'a%' then -1.50 else `decimal` end a",
        "cast(g as string) in ('1', '') or `date` is not null and `date` >= '2020-01-01' as b",
        "1 + g % 4 * 2 as e",
        "- g * 2 % 7 - 1 - 3000000000 / 4 as c",
        "if(g != 3, substring(`string`, 1, 2), null) as d",
    ),
    "row ids": lambda r: distinct(union(join(traced(r), traced(r, "int"), "k", "full"), traced(r))),
    "row ids of a group": lambda r: (
        traced(r)
        .transform(lambda f: f.select("k", ids(f)))
        .transform(lambda f: f.groupBy("k").agg(collect_ids(f)))
    ),
}
IN_ORDER = {
    "sort": lambda r: (
        r.orderBy(F.desc("double"), F.asc_nulls_last("string"), "id").select("id").where("id > 3")
    ),
    "top": lambda r: (
        r.select("id", "timestamp").orderBy(F.col("timestamp").desc_nulls_first(), "id").limit(40)
    ),
    **{
        f"sort a unique key's items, {order.__name__}": lambda r, order=order: (
            r.groupBy("g")
            .count()
            .withColumn("item", F.explode(F.array(F.lit("a"), F.lit("b"))))
            .orderBy("g", order("item"))
            .limit(1)
        )
        for order in (F.asc, F.desc)
    },
    **{
        f"sort by the side of a union, {order.__name__}": lambda r, order=order: (
            r.select("g")
            .distinct()
            .withColumn("side", F.lit(1))
            .union(r.select("g").distinct().withColumn("side", F.lit(2)))
            .orderBy("g", order("side"))
            .limit(1)
        )
        for order in (F.asc, F.desc)
    },
    **{
        f"sort by a constant after a {how} join": lambda r, how=how: flagged(r, how)
        for how in ("left", "right", "full")
    },
}
# Spark's answer to these rests on the order of rows, or on names that it finds in its own way.
NOT_LISTED = {
    "first after a sort": lambda r: r.orderBy("int").dropDuplicates(["boolean"]),
    "first after a union": lambda r: few(r, "int").union(few(r, "int2")).dropDuplicates(["id"]),
    "first after a sort and a join": lambda r: (
        few(r, "g").orderBy(F.desc("id")).join(r.select("g"), "g").dropDuplicates(["g"])
    ),
    "first after a union and a join": lambda r: (
        few(r, "int").union(few(r, "int2")).join(few(r), "id").dropDuplicates(["id"])
    ),
    "first of each, used twice": lambda r: (
        few(r, "g").dropDuplicates(["g"]).transform(lambda kept: kept.union(kept))
    ),
    "any rows": lambda r: r.limit(3),
    "a list in order": lambda r: r.groupBy("g").agg(F.collect_list("bigint").alias("all")),
    "a dropped column": lambda r: r.select("id").where("g > 1"),
    "an alias beside it": lambda r: r.select(F.lit(1).alias("a"), (F.col("a") + 1).alias("b")),
    "a hidden key": lambda r: few(r).alias("a").join(few(r).alias("b"), "id", "left").select("b.id"),
    "no alias": lambda r: r.select(F.col("id") + 1),
    "a subquery": lambda r: r.where("id in (select 1)"),
    "another file": lambda r: r.sparkSession.read.csv("rates.csv"),
    "a setting": lambda r: r.sparkSession.conf.set("spark.sql.ansi.enabled", "false"),
}


@pytest.fixture
def engines(tmp_path):
    return Engines(write_edge_values(tmp_path / "edges.parquet"))


def test_each_step(engines):
    wrong = {}
    for name, job in (LISTED | IN_ORDER).items():
        found = engines.on_sail(job, in_order=name in IN_ORDER)
        if found in (FAILED, UNLISTED):
            wrong[name] = str(engines.why)
        elif found != (right := engines.on_spark(job, in_order=name in IN_ORDER)):
            wrong[name] = (found.columns, right, found.rows)
    assert wrong == {}
    assert not set(STEPS) - engines.used


@pytest.mark.parametrize("name", NOT_LISTED)
def test_what_is_left_to_spark(engines, name):
    assert engines.on_sail(NOT_LISTED[name]) == UNLISTED


@pytest.mark.parametrize(
    "earlier",
    [
        lambda r: r.where(F.col("other").isNotNull()),
        lambda r: r.withColumn("known", F.col("other").isNotNull()).where("known"),
        lambda r: r.crossJoin(few(r).toDF("n")).where("n < 0 or other > 0"),
    ],
)
def test_a_filter_that_spark_applies_late_shields_nothing(tmp_path, earlier):
    pq.write_table(pa.table({"id": [0, 1], "other": [None, 1]}), tmp_path / "rows.parquet")
    engines = Engines(tmp_path / "rows.parquet")

    def job(rows):
        return earlier(rows).where(1 / F.col("id") > 0)

    assert engines.on_sail(job) == engines.on_spark(job) == FAILED


def test_of_rows_that_tie_the_earliest_record_comes_first(tmp_path):
    count, window = 3_000, Window.partitionBy("key").orderBy("tied")
    columns = {
        "down": [-n for n in range(count)],
        "key": [n % 7 for n in range(count)],
        "tied": [n % 3 for n in range(count)],
        "_row_id": range(count),
    }
    table = pa.table(columns)
    pq.write_table(table, tmp_path / "ordered.parquet")
    pq.write_table(table.sort_by("down"), tmp_path / "reversed.parquet")
    ordered, reversed_ = Engines(tmp_path / "ordered.parquet"), Engines(tmp_path / "reversed.parquet")
    running = window.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    for job in (
        lambda r: r.dropDuplicates(["key"]),
        lambda r: r.orderBy("tied").limit(1),
        lambda r: r.withColumn("n", F.row_number().over(window)).withColumn("rank", F.rank().over(window)),
        lambda r: r.select(
            "*", F.lag("down").over(window).alias("a"), F.sum("down").over(running).alias("b")
        ),
    ):
        assert ordered.on_sail(job) == reversed_.on_sail(job) == ordered.on_spark(job)

    def without_ids(rows):
        return rows.drop("_row_id").withColumn("n", F.row_number().over(window)).where("n = 1")

    assert ordered.on_sail(without_ids).rows == reversed_.on_sail(without_ids).rows


def test_long_plans_stay_on_sail(engines):
    def columns(rows):
        for n in range(60):
            rows = rows.withColumn("g", F.col("g") + n)
        return rows.where("id = 0").select("g")

    def terms(rows):
        return rows.where("id = 2").select(sum([F.col("id")] * 30).alias("total"))

    assert [engines.on_sail(job).rows for job in (columns, terms)] == [[("1770",)], [("60",)]]
