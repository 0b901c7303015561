"""Random queries and Spark jobs over a daily table `t`, another `u`, and a snapshot `s`.

Each step takes and gives the columns _day, k and v. Half or more of them can mix days.
"""

from datetime import date
from random import Random

import pyarrow as pa

DAYS = [date(2024, 1, n) for n in (1, 2, 3, 4)]
SCHEMAS = {f"raw.{name}": {"_day": "DATE", "k": "BIGINT", "v": "BIGINT"} for name in "tus"}
DAILY = ("raw.t", "raw.u")
KEYS = ["_day, k", "_day", "k", "k, _day", "_day + 0 * 1, k", "date_trunc('month', _day)"]
JOINS = ["inner", "left", "right", "full"]

# {a} and {b} are earlier steps, and any other placeholder is one of CHOICES.
SQL_STEPS = [
    "select _day, k, v + 1 as v from {a} where v % 3 <> 0",
    "select _day, k % 2 as k, v from {a}",
    "select {day} as _day, k, v from {a}",
    "select _day, k, sum(v)::bigint as v from {a} group by {groups}",
    "select max(_day) as _day, k, count(*) as v from {a} group by k",
    "select _day, k, sum(v) over (partition by {keys})::bigint as v from {a}",
    "select _day, k, {function} over (partition by k order by _day {frame})::bigint as v from {a}",
    "select * from {a} qualify row_number() over (partition by {keys} order by v, k, _day) = 1",
    "select distinct * from {a}",
    "select distinct on ({keys}) * from {a} order by v, k, _day",
    "select * from {a} order by v, k, _day {limit}",
    "select * from ((select * from {a} order by v, k, _day) {limit}) as x",
    "select {side}._day, x.k, x.v + coalesce(y.v, 0) as v from {a} x {join} join {b} y on {on}",
    "select _day, k, coalesce(x.v, 0) + coalesce(y.v, 0) as v from {a} x {join} join {b} y using (_day, k)",
    "select x.* from {a} x {filtering} join {b} y on {on}",
    "select x._day, x.k, y.v from {a} x asof left join (select _day, k, max(v) v from {b} group by all) y {asof}",
    "select * from {a} x where {exists} (select 1 from {b} y where {on})",
    "select _day, k, (select count(*) from {b} y where {on}) as v from {a} x",
    "select x._day, x.k, z.v from {a} x, lateral (select max(y.v) as v from {b} y where {on}) z",
    "select * from {a} where k in (select v from {b})",
    "select * from {a} {set} select * from {b}",
    "select _day, k, unnest([v, k]) as v from {a}",
    "select p.d as _day, k, v from (select {{'d': _day}} as p, k, v from {a})",
]
SPARK_STEPS = [
    "{a}.where('v % 3 <> 0').withColumn('v', F.col('v') + 1)",
    "{a}.withColumn('_day', F.expr('{day}'.replace('_day - 1', 'date_sub(_day, 1)')))",
    "{a}.{grouping}('_day', 'k').agg(F.sum('v').alias('v'))",
    "{a}.groupBy('k').agg(F.max('_day').alias('_day'), F.count('*').alias('v')).select('_day', 'k', 'v')",
    "{a}.withColumn('v', F.sum('v').over(Window.partitionBy({names})))",
    "{a}.withColumn('v', F.sum('v').over(Window.partitionBy('k').orderBy(F.unix_date('_day')){between}))",
    "{a}.withColumn('v', F.expr('max(v) over (partition by ' + ', '.join([{names}]) + ')'))",
    "{a}.withColumn('v', F.lit(1).cast('long')).dropDuplicates([{names}, 'k'])",
    "{a}.distinct()",
    "{a}.orderBy('v', 'k', '_day').limit(4)",
    "{a}.join({b}.toDF('_day', 'k', 'w'), ['_day', 'k'], '{join}').select('_day', 'k', F.coalesce('w', 'v').alias('v'))",
    "{a}.join({b}.toDF('d', 'k', 'w'), 'k', '{join}').select('_day', 'k', F.col('w').alias('v'))",
    "{a}.alias('x').join({b}.alias('y'), F.expr('{on}'), '{join}').select('{side}._day', 'x.k', 'y.v')",
    "{a}.join({b}, [{names}], '{filtering}').select('_day', 'k', 'v')",
    "{a}.{combining}({b})",
    "{a}.where(F.col('v') < {b}.count())",
    "spark.sql('select _day, k, max(v) as v from {{a}} group by _day, k {rollup}', a={a})",
]
CHOICES = {
    "day": ["_day", "(_day)", "_day - 1", "date(_day)"],
    "groups": ["all", "1, 2", "_day, k", "_day, rollup(k)", "rollup(k, _day)", "cube(_day, k)"],
    "keys": KEYS,
    "function": ["sum(v)", "count(*)", "rank()", "max(v) filter (k > 0)"],
    "frame": [
        "",
        "desc range interval 1 day preceding",
        *(f"range between interval {n} days preceding and current row" for n in (0, 1, 2)),
        "range between interval 1 day preceding and interval 1 day following",
    ],
    "limit": ["", "limit 3", "offset 2"],
    "join": JOINS,
    "side": "xxy",
    "on": [
        *["x._day = y._day and x.k = y.k"] * 3,
        "x.k = y.k",
        "x._day = y._day or x.k = y.k",
        "x._day >= y._day and x.k = y.k",
        "x._day = x._day and x.k = y.k",
        "not (x._day = y._day)",
    ],
    "asof": ["using (k, _day)", "on x._day = y._day and x.k >= y.k", "on x.k = y.k and x._day > y._day"],
    "filtering": ["semi", "anti"],
    "exists": ["exists", "not exists"],
    "set": ["union all", "union", "union all by name", "except", "intersect all"],
    "grouping": ["groupBy", "groupBy", "rollup"],
    "names": ["'_day'", "'_day', 'k'", "'k'"],
    "between": ["", ".rangeBetween(-1, 0)", ".rangeBetween(-2, -1)", ".rangeBetween(-1, 1)"],
    "combining": ["union", "unionByName", "subtract", "intersect"],
    "rollup": ["", "with rollup"],
}


def tables():
    """Few keys and values, so that days have many of them in common."""
    random, made = Random(1), {}
    for name in SCHEMAS:
        days = [day for day in DAYS for _ in range(4 if name in DAILY else 1)]
        numbers = {column: [random.randrange(4) for _ in days] for column in "kv"}
        made[name] = pa.table({"_day": days, **numbers})
    return made


def query(random):
    steps = _steps(random, SQL_STEPS, ["raw.t", "raw.u", "raw.s"])
    return f"with {', '.join(f'{name} as ({text})' for name, text in steps)} from {steps[-1][0]}"


def job(random):
    """Its last line is its result."""
    steps = _steps(random, SPARK_STEPS, ["t", "u", "s"])
    return "\n".join([*(f"{name} = {text}" for name, text in steps), steps[-1][0]])


def _steps(random, forms, tables):
    known, steps, last = list(tables), [], random.choice([*tables[:2] * 3, tables[2]])
    for n in range(random.randint(1, 3)):
        chosen = {name: random.choice(options) for name, options in CHOICES.items()}
        pair = [last, random.choice(known)]
        if "{b}" in (form := random.choice(forms)) and random.random() < 0.3:
            pair.reverse()
        steps.append((last := f"step{n}", form.format(a=pair[0], b=pair[1], **chosen)))
        known.append(last)
    return steps
