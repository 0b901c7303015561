"""Spark jobs with the inputs whose ids each one loses. Run as a module, it checks them on Apache Spark."""

import re
import sys

from tests.library.lineage import id_programs
from tests.library.lineage.spark_cases import Bench

GROUPS = "t.groupBy('k').agg({})"
BY_K = "Window.partitionBy('k').orderBy('v')"
SAME = "lambda batches: batches, 'k long, v long, _row_id long'"
# Each lost table is given by its letter, with a word of the reason.
CASES = {
    # Columns
    "t": "",
    "m.select('k', ids(m))": "",
    "t.select('k')": "t:drops",
    "t.withColumn('_row_id', F.col('_row_id') + 0)": "t:overwrites",
    "t.withColumn('_row_id', F.col('_row_id').cast('int'))": "t:overwrites",
    "t.withColumnRenamed('_row_id', 'id')": "t:not",
    "t.withColumnRenamed('_row_id', '_row_ids')": "t:not",
    "t.withColumnRenamed('_row_id', 'id').withColumnRenamed('v', '_row_id')": "t:not",
    "t.toDF('k', '_row_id', 'v')": "t:not",
    "t.withColumnRenamed('_row_id', 'id').selectExpr('k + 1 as k', 'id as _row_id')": "",
    "t.select(F.array('_row_id').alias('_row_ids'))": "",
    "t.fillna(0).dropna().orderBy('v').limit(2).repartition(2)": "",
    "t.replace(101, 102)": "t:overwrites",
    "t.withColumn('x', F.udf(lambda v: v, 'long')('v'))": "",
    "t.unpivot('_row_id', ['k', 'v'], 'x', 'y')": "",
    "m.select(F.explode('_row_ids').alias('_row_id'))": "m:overwrites",
    "m.select(F.slice('_row_ids', 1, 1).alias('_row_ids'))": "m:overwrites",
    # Joins
    "t.join(u.select('k'), 'k')": "u:drops",
    "t.join(u, 'k').select('k', ids(t))": "u:join",
    "t.join(u, 'k').select('k', ids(u))": "t:join",
    "t.alias('a').join(t.alias('b'), 'k').select('a._row_id')": "t:join",
    "t.join(m.drop('v'), 'k')": "",
    "t.join(m.drop('v'), 'k').withColumn('_row_id', F.lit(301).cast('long'))": "m:not t:join",
    "both = t.join(m.drop('v'), 'k')\nboth.select('k', ids(both))": "",
    "t.join(u, 'k', 'semi')": "u:join",
    "t.join(u.select('k').distinct(), 'k', 'anti')": "",
    "t.join(spark.range(9), t.k == F.col('id'))": "",
    "j = join(t, u, t.k == u.v, 'right')\nj.select(t.k, u.v, ids(j))": "",
    "j = join(t.alias('a'), t.alias('b'), F.col('a.k') < F.col('b.k'))\nj.select('a.k', 'b.v', ids(j))": "",
    "join(t, u.select(ids(u)), how='cross')": "",
    "join(t, u.select('k'), 'k')": "u:drops",
    "join(t, u, t.k == u.v, 'left_semi')": "u:join",
    "join(t, t.select(t.v.alias('w'), ids(t)), '_row_id')": "",
    "t.where(t.v > u.select(F.min('v')).scalar())": "u:subquery",
    "t.where(t.v > t.select(F.min('v')).scalar())": "t:subquery",
    "t.withColumn('x', t.k).where(u.where(u.v == F.col('x').outer()).exists())": "u:subquery",
    # Groups and windows
    GROUPS.format("collect_ids(t)"): "",
    "t.where('k > 9').agg(collect_ids(t))": "",
    "m.rollup('k').agg(collect_ids(m))": "",
    GROUPS.format("F.sort_array(F.collect_set('_row_id')).alias('_row_ids')"): "",
    GROUPS.format("F.collect_list(F.when(t.v > 0, t._row_id)).alias('_row_ids')"): "t:aggregate",
    GROUPS.format("F.first('_row_id').alias('_row_id')"): "t:aggregate",
    "t.select(F.max('_row_id').alias('_row_id'))": "t:aggregate",
    "t.groupBy('_row_id').count()": "",
    "t.rollup('_row_id').count()": "t:aggregate",
    "t.groupBy('k').pivot('v', [0, 1]).count()": "t:aggregate",
    "t.join(u, 'k').groupBy('k').agg(collect_ids(t))": "u:aggregate",
    "t.distinct()": "",
    "t.dropDuplicates(['k'])": "t:duplicates",
    "t.dropDuplicates(['_row_id'])": "",
    f"t.withColumn('n', F.row_number().over({BY_K})).where('n = 1').drop('n')": "t:window",
    "t.selectExpr('*', 'count(*) OVER () as n')": "t:window",
    f"join(t, u.select('k', F.rank().over({BY_K}).alias('n'), ids(u)), 'k')": "u:window",
    "t.orderBy('v').offset(1)": "t:offset",
    # Set operations
    "t.union(u)": "",
    "t.union(u.select('_row_id', 'k', 'v'))": "t:overwrites u:overwrites",
    "t.unionByName(u.select('k'), allowMissingColumns=True)": "u:drops",
    "t.unionByName(u.withColumn('_row_id', F.lit(101).cast('long')))": "t:overwrites u:overwrites",
    "union(t, m, spark.createDataFrame([(1, 2)], 'k long, v long'))": "",
    "t.subtract(u)": "",
    "t.intersect(u)": "u:join",
    # SQL
    "spark.sql('select *, v + 1 as w from {t} where k > 1', t=t)": "",
    "t.createOrReplaceTempView('one')\nspark.table('one')": "",
    "spark.sql('select *, sum(v) over () as w from {t}', t=t)": "t:SQL",
    "spark.sql('select a.* from {t} a join {u} b using (k)', t=t, u=u)": "t:SQL u:SQL",
    "u.createOrReplaceTempView('one')\nt.where('k in (select k from one)')": "u:subquery",
    "t.createOrReplaceTempView('one')\nspark.sql('create or replace temp view two as select *, count(*) over () n from one')\nspark.table('two')": "t:traced",
    # What cannot be seen into
    f"t.mapInPandas({SAME})": "t:traced",
    f"t.join(u.mapInPandas({SAME}).select('k'), 'k')": "u:traced",
    "t.withColumn('x', F.lit(u.first().v))": "u:driver",
    "t.withColumn('x', F.lit(t.count()))": "t:driver",
    "t # u": "u:traced",
}


def check(bench, code):
    lost = id_programs.run(bench, code)[0].ids_lost
    expected = dict(part.split(":") for part in CASES[code].split())
    assert {table[-1] for table in lost} == set(expected), (code, lost)
    assert all(expected[table[-1]] in why for table, why in lost.items()), (code, lost)


if __name__ == "__main__":
    apache_spark = Bench("local", sys.argv[1])
    for case in CASES:
        if re.search(r"(?<![.\w])(collect_ids|join|union)\(", case):
            check(apache_spark, case)
    assert sum(id_programs.check(apache_spark, seed) for seed in range(4))
