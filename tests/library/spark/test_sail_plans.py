"""Generated sequences of listed steps give Apache Spark's rows. An optimiser's mistakes show only in combinations."""

from random import Random

import pytest
from pyspark.sql import Window
from pyspark.sql.connect import functions as F

from tests.library.spark.edge_values import write_edge_values
from tests.library.spark.engines import FAILED, UNLISTED, Engines

pytestmark = [pytest.mark.slow, pytest.mark.needs("java")]

NAMES = ["a", "b", "c"]  # every frame has these, as bigints


def start(rows, random):
    made = [
        F.col("id") % 4,
        F.col("g") % 7,
        F.col("int") % 5,
        F.col("bigint") % 3,
        F.size("numbers"),
        F.lit(1),
    ]
    chosen = (
        value.cast("bigint").alias(name) for value, name in zip(random.sample(made, 3), NAMES, strict=True)
    )
    return rows.where(F.col("id") < random.choice([0, 12, 40, 40])).select(*chosen)


def order(random):
    """By every column, so that rows which tie are the same."""
    ways = [F.asc, F.desc, F.asc_nulls_last, F.desc_nulls_first]
    return [random.choice(ways)(name) for name in random.sample(NAMES, 3)]


def joined(frame, other, random):
    x, y, _ = random.sample(NAMES, 3)
    how = random.choice(["inner", "left", "right", "full", "left_semi", "left_anti"])
    if random.random() < 0.5:
        found = frame.join(other.select(x, F.col(y).alias("z")), x, how)
    else:
        key = random.choice([F.col(x) == F.col("k"), F.col(x).eqNullSafe(F.col("k"))])
        condition = random.choice([key, key & (F.col("z") > 0), key & (F.col(y) < F.col("z"))])
        found = frame.join(other.select(F.col(x).alias("k"), F.col(y).alias("z")), condition, how)
    return found if how.startswith("left_") else found.withColumn(y, F.col("z")).select(*NAMES)


def step(frame, rows, random, depth):
    x, y, z = random.sample(NAMES, 3)
    total = random.choice([F.sum, F.min, F.max, F.count])
    conditions = [
        F.col(x) > 0,
        F.col(x).isNull(),
        F.col(x) != F.col(y),
        ~F.col(x).isin(1, None) | (F.col(y) == 1),
    ]
    ranked = random.choice([F.row_number(), F.rank(), F.dense_rank(), F.lag(z), total(z)])
    steps = [
        lambda: frame.where(random.choice(conditions)),
        lambda: frame.withColumn(
            x, random.choice([F.lit(2), F.col(y), F.col(y) + F.col(z), F.coalesce(x, y)]).cast("bigint")
        ),
        lambda: frame.groupBy(x, y).agg(total(z).alias(z)).select(*NAMES),
        lambda: frame.groupBy(x).agg(total(y).alias(y), F.countDistinct(z).alias(z)).select(*NAMES),
        lambda: frame.agg(*(total(name).alias(name) for name in NAMES)),
        lambda: frame.distinct(),
        lambda: frame.fillna(0, [x]),
        lambda: frame.orderBy(*order(random)).limit(random.choice([1, 5, 20])),
        lambda: frame.withColumn(
            z, ranked.over(Window.partitionBy(x).orderBy(*order(random))).cast("bigint")
        ),
        lambda: frame.withColumn(z, total(y).over(Window.partitionBy(x))),
        lambda: frame.withColumn(z, F.explode(F.array(y, z))),
        lambda: frame.unionByName(random.choice([frame, plan(rows, random, depth // 2)])),
        *[lambda: joined(frame, plan(rows, random, depth // 2), random)] * 2,
    ]
    return random.choice(steps)()


def plan(rows, random, depth):
    frame = start(rows, random)
    for left in reversed(range(depth)):
        frame = step(frame, rows, random, left)
    return frame


def test_generated_plans(tmp_path, pytestconfig):
    engines, stayed, different = Engines(write_edge_values(tmp_path / "edges.parquet")), 0, []
    count = pytestconfig.getoption("--expressions") // 5
    for seed in range(count):

        def job(rows, seed=seed):
            return plan(rows, Random(seed), 3 + seed % 3)

        if (found := engines.on_sail(job)) not in (FAILED, UNLISTED):
            stayed += 1
            different += [seed] if found != engines.on_spark(job) else []
    assert different == []
    assert stayed > count * 0.7
