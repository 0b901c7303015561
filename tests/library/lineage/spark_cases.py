"""Spark jobs with the links that each must have. Run as a module, it records what Apache Spark gives."""

import json
import re
import sys
from datetime import date
from itertools import count
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pyarrow.parquet as pq
from pyspark.sql import Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

import headwater.spark
from headwater._compat.pyspark.recording import recording
from headwater.project.code import digest
from headwater.spark.session import open_session
from headwater.spark.tracing.context import TracedJob
from headwater.spark.tracing.jobs import job_lineage
from tests.library.lineage.links import described
from tests.library.lineage.sample_tables import SCHEMAS, rows_of

ALL_OF_U = "u.c:? u.k:?"
PANDAS = "def f(a: pd.Series) -> {}:\n    return {}\n"
# The last line of each is its result.
CASES = {
    # Columns
    "t.select('A', F.col('b').alias('x'), (t.a + t.k).alias('y'), F.lit(1).alias('z'), t.k.cast('int'))": "A = t.a; x = t.B; y = t.a:T t.k:T; z =; k = t.k:T",
    "t.select(F.when(t.a > 1, t.B).otherwise(t.k).alias('x'))": "x = t.B:T t.a:C t.k:T",
    "t.withColumn('a', t.B + 1).withColumns({'x': F.col('a'), 'y': t.k}).drop('k', t.B)": "a = t.B:T; x = t.B:T; y = t.k",
    "t.withColumnRenamed('a', 'x').withColumnsRenamed({'B': 'a', 'absent': 'y'})": "k = t.k; x = t.a; a = t.B",
    "t.select(t.a + 1, 'k').toDF('x', 'y.z').select('x', '`y.z`')": "x = t.a:T; y.z = t.k",
    "t.select(t.colRegex('`[ak]`'))": "k = t.k; a = t.a",
    "t.selectExpr('a + 1 as x', 'if(b > 1, k, 0) y').where('x > 1').withColumn('z', F.expr('x * 2'))": "x = t.a:T; y = t.B:C t.k:T; z = t.a:T | t.a:F",
    "t.select('a').where(t.B > 1).orderBy('k')": "a = t.a | t.B:F t.k:S",
    "t.fillna({'a': 0}).dropna(subset=['b'])": "k = t.k; a = t.a:T; B = t.B | t.B:F",
    "n.select('unit', 'd').fillna('day').replace('year', 'y').dropna()": "unit = n.unit:T; d = n.d | n.d:F n.unit:F",
    "u.repartition(2).hint('broadcast').cache()": "k = u.k; c = u.c",
    # Joins
    "u.join(t.select('a', 'k'), 'k', 'left')": "k = u.k; c = u.c; a = t.a | t.k:J u.k:J",
    "t.select('a', 'k').join(u, 'k', 'full').toDF('x', 'y', 'z')": "x = t.k:T u.k:T; y = t.a; z = u.c | t.k:J u.k:J",
    "t.join(u, t.a == u.c).select(t.k, u.k.alias('x'))": "k = t.k; x = u.k | t.a:J u.c:J",
    "t.join(u, t.a == u.c).drop(t.k, t.a)": "B = t.B; k = u.k; c = u.c | t.a:J u.c:J",
    "u.join(t, 'k', 'semi').join(t, u.c == t.a, 'anti')": "k = u.k; c = u.c | t.a:F t.k:F u.c:F u.k:F",
    "u.alias('x').join(u.alias('y'), F.col('x.c') == F.col('y.k')).select('y.*')": "k = u.k; c = u.c | u.c:J u.k:J",
    "other = t.select(t.B.alias('a'))\nt.join(other, t.k == other.a).select(other.a)": "a = t.B | t.B:J t.k:J",
    "t.crossJoin(u).select('a', 'c')": "a = t.a; c = u.c",
    "u.join(spark.createDataFrame([(1, 2)], 'k long, x long'), 'k')": "k = u.k; c = u.c; x = | u.k:J",
    "u.join(spark.range(3), u.k == F.col('id')).select('id')": "id = | u.k:J",
    "t.where(t.a > u.select(F.min('c')).scalar()).select('B')": "B = t.B | t.a:F u.c:F",
    "t.where(u.where(u.c == F.col('a').outer()).exists()).select('B')": "B = t.B | t.a:F u.c:F",
    "t.lateralJoin(u.where(u.c == F.col('a').outer()).select(u.k.alias('x'))).select('x')": "x = u.k | t.a:F u.c:F",
    # Groups, windows and order
    "t.groupBy('k').agg(F.sum('a').alias('x'), F.count('*').alias('y'))": "k = t.k; x = t.a:A; y = | t.k:G",
    "t.groupBy('k').agg(F.sum('a'), F.max('b')).withColumnRenamed('sum(a)', 'x').select('x')": "x = t.a:A | t.k:G",
    "t.groupBy('k').count().where('count > 1')": "k = t.k; count = | t.k:G",
    "t.rollup('k').agg(F.countDistinct('a').alias('x'))": "k = t.k; x = t.a:A | t.k:G",
    "t.select(F.sum(F.when(t.B > 1, t.a)).alias('x'))": "x = t.B:C t.a:A",
    "t.groupBy('k').pivot('a', [1, 2]).sum('B')": "k = t.k; 1 = t.B:A t.a:C; 2 = t.B:A t.a:C | t.k:G",
    "t.groupBy().pivot('a', [1]).agg(F.sum('b').alias('x'), F.max('k').alias('y')).withColumnRenamed('1_x', 'z_y')": "z_y = t.B:A t.a:C; 1_y = t.a:C t.k:A",
    "t.unpivot('k', ['a', 'b'], 'x', 'y')": "k = t.k; x =; y = t.B t.a",
    "w = Window.partitionBy('k').orderBy('b')\nt.select(F.sum('a').over(w).alias('x'), F.rank().over(w).alias('y'))": "x = t.B:W t.a:A t.k:W; y = t.B:W t.k:W",
    "t.select('a').distinct()": "a = t.a | t.a:G",
    "t.dropDuplicates(['k']).select('k')": "k = t.k | t.k:G",
    "t.orderBy(F.desc('b'), 'a').limit(3).agg(F.sum('a').alias('x'))": "x = t.a:A | t.B:S t.a:S",
    "t.orderBy('b').agg(F.sum('a').alias('x'))": "x = t.a:A",
    "t.orderBy(F.lit(2)).limit(1).select('a')": "a = t.a | t.a:S",
    # Set operations
    "t.select('a', 'k').union(u)": "a = t.a u.k; k = t.k u.c",
    "t.unionByName(u, allowMissingColumns=True)": "k = t.k u.k; a = t.a; B = t.B; c = u.c",
    "t.select('a').subtract(u.select('c')).intersect(u.select('k'))": "a = t.a | t.a:F u.c:F u.k:F",
    # Structs and lists
    "t.select(F.struct('a', (t.B + 1).alias('y')).alias('p')).select('p.a', F.col('p')['y'].alias('y'), 'p')": "a = t.a; y = t.B:T; p = t.B:T t.a:T",
    "t.select(F.struct('a', 'b').withField('x', t.k).dropFields('a').alias('p')).select('p.x', 'p')": "x = t.k; p = t.B:T t.k:T",
    "n.select('s.*', 'd')": "x = n.s:T; y = n.s:T; d = n.d",
    "n.select(F.explode('l').alias('x'), 'd')": "x = n.l:T; d = n.d | n.l:J",
    "n.select('d', F.posexplode('l'))": "d = n.d; pos = n.l:T; col = n.l:T | n.l:J",
    "n.select(F.transform('l', lambda e: e + n.s.x).alias('x'))": "x = n.l:T n.s:T",
    # UDFs
    "t.select(F.udf(lambda a, b: a or b, 'long')('a', 'b').alias('x'), 'k')": "x = t.B:T t.a:T; k = t.k",
    PANDAS.format("pd.Series", "a * 2") + "t.select(F.pandas_udf(f, 'double')('a').alias('x'))": "x = t.a:T",
    PANDAS.format("float", "a.sum()")
    + "t.groupBy('k').agg(F.pandas_udf(f, 'double')('a').alias('x'))": "k = t.k; x = t.a:A | t.k:G",
    "spark.udf.register('same', lambda a: a, 'long')\nt.selectExpr('same(a) x')": "x = t.a:T",
    # SQL
    "spark.sql('select k, sum(a) x from {t} join {u} using (k) where c > :least group by k', {'least': 1}, t=t, u=u)": "k = t.k; x = t.a:A | t.k:G t.k:J u.c:F u.k:J",
    "t.createOrReplaceTempView('v')\nspark.sql('with x as (select * from v) select a, rank() over (order by b) r from x')": "a = t.a; r = t.B:W",
    "t.createOrReplaceTempView('v')\nspark.sql('select a + b x from v').createOrReplaceTempView('w')\nspark.table('w')": "x = t.B:T t.a:T",
    "t.createOrReplaceTempView('v')\nspark.sql('create or replace temp view w as select a x from v')\nspark.sql('select x from w')": "x = t.a",
    "spark.sql('select e, concat(d, unit) x from {n} lateral view explode(l) z as e', n=n)": "e = n.l:T; x = n.d:T n.unit:T | n.l:J",
    'spark.sql(\'select p.x from (select named_struct("x", a, "y", b) p from {t}) union all select c from {u}\', t=t, u=u)': "x = t.a u.c",
    "spark.sql('select a from {t} x left anti join {u} y on x.k = y.c', t=t, u=u)": "a = t.a | t.k:F u.c:F",
    "n.selectExpr('filter(l, d -> d > s.x) x', 'timestampadd(day, s.y, d) y')": "x = n.l:T n.s:C; y = n.d:T n.s:T",
    "t.selectExpr('k', 'stack(2, \"a\", a, \"b\", b) as (x, y)')": "k = t.k; x =; y = t.B t.a",
    # What cannot be seen into
    "t.select('a').mapInPandas(lambda batches: batches, 'a long').crossJoin(u.select('c'))": "a = t.a:?; c = u.c | t.a:?",
    "u.groupBy('k').applyInPandas(lambda group: group[['c']], 'c long')": f"c = {ALL_OF_U} | {ALL_OF_U}",
    "most = u.agg(F.max('c')).first()[0]\nt.select((t.a + most).alias('x'))": "x = t.a:T u.c:? | u.c:?",
    "spark.createDataFrame(u.select('c').toPandas())": "c = u.c:? | u.c:?",
    "t.select(F.lit(u.count()).alias('x'))": f"x = {ALL_OF_U} | {ALL_OF_U}",
    "spark.read.parquet(*u_paths).select('c') # u": f"c = {ALL_OF_U} | {ALL_OF_U}",
    "t.select('a') # u": f"a = t.a {ALL_OF_U} | {ALL_OF_U}",
    "u.createOrReplaceTempView('v')\nold = spark.table('v')\nu.createOrReplaceTempView('v')\nold.select('c')": f"c = {ALL_OF_U} | {ALL_OF_U}",
    "u.show()\nu.select('c')": "c = u.c",
}
# Sail 0.7 does not run these.
JVM_CASES = {
    "u.select('*', F.hash('*').alias('x'))": "k = u.k; c = u.c; x = u.c:T u.k:T",
    "t.join(u, t.a == u.c).select(u['*'])": "k = u.k; c = u.c | t.a:J u.c:J",
    "spark.sql('select k, any(a > 1) x from (select * except (b) from {t}) group by all', t=t)": "k = t.k; x = t.a:A | t.k:G",
    "spark.sql('select * from {t} pivot (sum(b) for a in (1 as one))', t=t)": "k = t.k; one = t.B:A t.a:C | t.k:G",
    "n.selectExpr('trunc(d, unit) x')": "x = n.d:T n.unit:T",
    "t.select('a').localCheckpoint().select((F.col('a') + 1).alias('x'))": "x = t.a:T",
    "t.select((t.a + 1).alias('x'), (F.col('x') + t.k).alias('y'))": "x = t.a:T; y = t.a:T t.k:T",
}


class Bench:
    """Runs jobs as the job runner does."""

    def __init__(self, engine, folder):
        self.spark, self._folder, self._numbers = open_session(engine), Path(folder), count()
        self.spark.conf.set("spark.sql.shuffle.partitions", "2")

    def run(self, code, perturbed=(None, None), day=None):
        """Its lineage, and its rows."""
        tables = {t: rows_of(t, perturbed[1] if t == perturbed[0] else None) for t in tables_in(code)}
        return self.run_on(code, tables, SCHEMAS, day)

    def run_on(self, code, tables, schemas, day=None):
        """The code knows each of the Arrow `tables` by its last letter."""
        names = {"spark": self.spark, "F": F, "Window": Window, "pd": pd, "day": day, "date": date}
        names |= {name: getattr(headwater.spark, name) for name in headwater.spark.__all__}
        paths = {}
        for table, rows in tables.items():
            pq.write_table(rows, path := self._new_path())
            paths[str(path),] = table
            names[table[-1]] = self.spark.read.schema(from_arrow_schema(rows.schema)).parquet(str(path))
            names[f"{table[-1]}_paths"] = [f"file://{path}"]
        *steps, last = dedent(code).strip().splitlines()
        with recording(self.spark) as requests:
            exec("\n".join([*steps, f"result = {last}"]), names)
            outputs = names["result"].columns
            names["result"].write.parquet(str(path := self._new_path()))
        job = TracedJob({table: schemas[table] for table in tables}, paths, day=day, code=digest(code))
        rows = [row for file in sorted(path.glob("*.parquet")) for row in pq.read_table(file).to_pylist()]
        return job_lineage(job, requests, outputs), rows

    def _new_path(self):
        return self._folder / f"{next(self._numbers)}.parquet"


def tables_in(code, schemas=SCHEMAS):
    return [table for table in schemas if re.search(rf"\b{table[-1]}\b", code)]


def summary(lineage):
    return [described(lineage), lineage.logic, lineage.row_logic]


if __name__ == "__main__":
    bench = Bench("local", sys.argv[1])
    results = {code: summary(bench.run(code)[0]) for code in CASES | JVM_CASES}
    Path(sys.argv[1], "results.json").write_text(json.dumps(results))
