"""Generated Spark jobs, each with a plain Python twin that tracks the records behind every row."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from tests.library.lineage.spark_cases import tables_in

SCHEMAS = {
    "raw.t": {"k": "BIGINT", "v": "BIGINT", "_row_id": "BIGINT"},
    "raw.u": {"k": "BIGINT", "v": "BIGINT", "_row_id": "BIGINT"},
    "clean.m": {"k": "BIGINT", "v": "BIGINT", "_row_ids": "BIGINT[]"},
}
_FIRST_ID = {"raw.t": 100, "raw.u": 200, "clean.m": 300}


class Row(NamedTuple):
    k: int
    v: int
    ids: frozenset[int]


class Program(NamedTuple):
    lines: list[str]  # the last one assigns the result
    twin: Callable[[dict[str, list[Row]]], list[Row]]
    reads: list[str]
    is_careful: bool  # it uses only steps that keep every id


def rows_of(table):
    rng, first = random.Random(table), _FIRST_ID[table]
    width = 2 if "_row_ids" in SCHEMAS[table] else 1
    starts = range(first + 6 * width, first, -width)
    keys = range(first // 100, first // 100 + 3)
    return [Row(rng.choice(keys), rng.randrange(3), frozenset(range(n, n + width))) for n in starts]


def run(bench, code, day=None):
    tables = {}
    for table in tables_in(code, SCHEMAS):
        k, v, found = zip(*rows_of(table), strict=True)
        is_list = "_row_ids" in SCHEMAS[table]
        tables[table] = pa.table([k, v, list(map(sorted if is_list else min, found))], list(SCHEMAS[table]))
    return bench.run_on(code, tables, SCHEMAS, day)


def _grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.values()


def _all_ids(rows):
    return frozenset().union(*(row.ids for row in rows))


def _summed(rows):
    return [Row(g[0].k, sum(r.v for r in g), _all_ids(g)) for g in _grouped(rows, lambda r: r.k)]


def _distinct(rows):
    return [g[0]._replace(ids=_all_ids(g)) for g in _grouped(rows, lambda r: r[:2])]


def _windowed(rows):
    return [total for total in _summed(rows) for row in rows if row.k == total.k]


def _joined(how):
    def twin(left, right):
        rows = [Row(a.k, a.v + b.v, a.ids | b.ids) for a in left for b in right if a.k == b.k]
        return rows + _anti(left, right) * (how != "inner") + _anti(right, left) * (how == "full")

    return twin


def _semi(left, right):
    matches = ((a, [b for b in right if b.k == a.k]) for a in left)
    return [a._replace(ids=_all_ids([a, *found])) for a, found in matches if found]


def _anti(left, right):
    return [a for a in left if all(b.k != a.k for b in right)]


_SUM = "{0}.groupBy('k').agg(F.sum('v').alias('v'), "
_RIGHT = "{1}.withColumnRenamed('v', 'w')"
_ADDED = ".fillna(0, ['v', 'w']).withColumn('v', F.col('v') + F.col('w')).drop('w')"
# Each is its code, its twin, and whether it keeps every id.
_ON_ONE = [
    ("{0}.where('v != 1')", lambda rows: [r for r in rows if r.v != 1], True),
    (
        "{0}.select('k', (F.col('v') % 2).alias('v'), ids({0}))",
        lambda rows: [r._replace(v=r.v % 2) for r in rows],
        True,
    ),
    ("{0}.withColumn('e', F.explode(F.array(F.lit(1), F.lit(2)))).drop('e')", lambda rows: rows * 2, True),
    (_SUM + "collect_ids({0}))", _summed, True),
    ("distinct({0})", _distinct, True),
    (_SUM + "F.max({0}.columns[-1]).alias({0}.columns[-1]))", _summed, False),
    ("{0}.dropDuplicates(['k', 'v'])", _distinct, False),
    ("{0}.withColumn('v', F.sum('v').over(Window.partitionBy('k')))", _windowed, False),
]
_ON_TWO = [
    *(
        (f"join({{0}}, {_RIGHT}, 'k', '{how}'){_ADDED}", _joined(how), True)
        for how in ("inner", "left", "full")
    ),
    ("join({0}, {1}, 'k', 'semi')", _semi, True),
    ("join({0}, {1}, 'k', 'anti')", _anti, True),
    ("union({0}, {1})", list.__add__, True),
    (f"{{0}}.join({_RIGHT}.select('k', 'w'), 'k'){_ADDED}", _joined("inner"), False),
    (f"{{0}}.select('k', 'v').join({_RIGHT}, 'k'){_ADDED}", _joined("inner"), False),
    ("{0}.join({1}, 'k', 'semi')", _semi, False),
]


def program(rng, depth=3, name="f"):
    if not depth or (depth < 3 and rng.random() < 0.3):
        table = rng.choice(list(SCHEMAS))
        return Program([f"{name} = {table[-1]}"], lambda given: given[table], [table], True)
    count = rng.choice([1, 2])
    code, twin, is_careful = rng.choice(_ON_ONE if count == 1 else _ON_TWO)
    names = [f"{name}{n}" for n in range(count)]
    parts = [program(rng, depth - 1, part) for part in names]
    return Program(
        [*(line for part in parts for line in part.lines), f"{name} = {code.format(*names)}"],
        lambda given: twin(*(part.twin(given) for part in parts)),
        [table for part in parts for table in part.reads],
        is_careful and all(part.is_careful for part in parts),
    )


def check(bench, seed):
    """Returns how many of the job's tables were claimed to be exact."""
    job = program(random.Random(seed))
    code = "\n".join([*job.lines, "f"])
    lineage, written = run(bench, code)
    assert not (job.is_careful and lineage.ids_lost), code
    exact = set(job.reads) - set(lineage.ids_lost)
    given = {table: rows_of(table) for table in job.reads}
    known = _all_ids([row for table in exact for row in given[table]])
    named = [row["_row_ids"] if "_row_ids" in row else [row["_row_id"]] for row in written]
    assert all(found == sorted(set(found)) for found in named), code
    rows = [Row(row["k"], row["v"], known & set(found)) for row, found in zip(written, named, strict=True)]
    assert Counter(rows) == Counter(row._replace(ids=row.ids & known) for row in job.twin(given)), code
    # With a table read twice, the records named for one reading can change what the other finds.
    for row in rows if len(job.reads) == len(given) else ():
        alone = given | {table: [r for r in given[table] if r.ids <= row.ids] for table in exact}
        assert row[:2] in [again[:2] for again in job.twin(alone)], code
    return len(exact)
