"""The rewriting of SQL, against a reference that carries records row by row."""

import random
from contextlib import contextmanager
from itertools import cycle

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase, among
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.intervals import Interval
from tests.library.provenance.reference import TABLES, merged, queries
from tests.library.workspace import Workspace, day

DAYS = range(1, 7)
FIXED = [(1, 10), (1, 20), (1, 30), (2, 5), (2, None), (3, 7)]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Each day is another set of data. In the first, every table is FIXED. A record is (table, id)."""
    shop, chance, data = Workspace(tmp_path_factory.mktemp("why") / "shop"), random.Random(1), {}
    for name in TABLES:
        shop.source(name, {"id": "bigint", "k": "bigint", "v": "bigint"}, allow_empty=True)
        for n in DAYS:
            drawn = [
                tuple(chance.choice([0, 1, 1, 2, 3, None]) for _ in "kv") for _ in range(chance.randint(0, 7))
            ]
            rows = list(enumerate(FIXED if n == 1 else drawn, 10 * (n - 1) + 1))
            shop.deliver(
                n,
                *(",".join("" if x is None else str(x) for x in (at, *row)) for at, row in rows),
                name=name,
                header="id,k,v",
            )
            data.setdefault(n, {})[name] = [(*row, frozenset([(name, at)])) for at, row in rows]
    assert shop.run(DAYS[0], DAYS[-1]).settled
    return Lake(shop.project.settings), data


class Asked:
    def __init__(self, scratch, draft, sql, last, needs):
        self.scratch, self.program = (
            scratch,
            Program(
                scratch,
                draft,
                {name: draft.read(name, Interval.between(day(1), day(last))) for name in draft.heads},
            ),
        )
        self.top = self.program.statement("marts.x", sql, needs)

    def values(self, rows=None):
        where = f"where {among(rows)}" if rows else ""
        return self.scratch.connection.execute(f"{self.top.visible} {where}").fetchall()

    def back(self, where):
        walk = self.program.back(
            self.top, self.scratch.table(f"select {ROW} from {self.top.relation} where {where}")
        )
        self.doubts = list(walk.doubts["marts.x"])
        return {
            (name.removeprefix("raw."), number)
            for name, node in self.program.stored.items()
            if node in walk.rows
            for number in self.scratch.column(
                f"select id from {node.relation} where {among(walk.rows[node])}"
            )
        }

    def forward(self, table, number):
        rows = self.scratch.table(
            f"select {ROW} from {self.program.stored[f'raw.{table}'].relation} where id = {number}"
        )
        walk = self.program.forward(self.top, {f"raw.{table}": rows})
        self.drops = [by for _, by, _ in walk.drops]
        return set(self.values(walk.rows[self.top])) if self.top in walk.rows else set()


@contextmanager
def asking(world, sql, last=1, needs=None):
    with ScratchDatabase.open(world[0]) as scratch:
        yield Asked(scratch, Draft(Published(world[0])), sql, last, needs)


def run_on(sql, data, records):
    with duckdb.connect(config={"threads": 1}) as plain:
        plain.execute("create schema raw")
        for name in TABLES:
            rows = ((day(n), *row) for n in DAYS for row in data[n][name])
            kept = [f"('{on}', {k}, {v})".replace("None", "null") for on, k, v, own in rows if own <= records]
            plain.execute(
                f"create table raw.{name} (_day date, k bigint, v bigint)"
                + f"; insert into raw.{name} values {', '.join(kept)}" * bool(kept)
            )
        return plain.execute(sql).fetchall()


@pytest.mark.slow
@settings(max_examples=120)
@given(queries(), st.randoms(use_true_random=False))
def test_the_records_are_those_of_the_reference_and_alone_give_the_row(world, query, chance):
    sql, data = query.sql(cycle(TABLES)), world[1]
    expected = query.rows(cycle(TABLES), data)
    with asking(world, sql, DAYS[-1]) as asked:
        assert sorted(asked.values(), key=repr) == sorted((row[:2] for row in expected), key=repr)
        for k, v, _ in chance.sample(expected, min(2, len(expected))):
            records = asked.back(
                f"k is not distinct from {k} and v is not distinct from {v}".replace("None", "null")
            )
            assert (records, asked.doubts) == (merged(row for row in expected if row[:2] == (k, v)), [])
            assert not query.is_reproducible or (k, v) in run_on(sql, data, records)
        delivered = [record for n in DAYS for *_, (record,) in data[n]["t0"]]
        behind = [record for record in delivered if record in merged(expected)]
        for record in (chance.choice(delivered), *chance.sample(behind, min(1, len(behind)))):
            fed = asked.forward(*record)
            assert fed == {row[:2] for row in expected if record in row[2]}
            assert fed or asked.drops


W = "over (partition by k order by id"


@pytest.mark.parametrize(
    ("sql", "where", "ids"),
    [
        (f"select id, sum(v) {W} rows between 1 preceding and current row) from raw.t0", "id = 3", [2, 3]),
        (f"select id, sum(v) {W} rows between current row and 1 following) from raw.t0", "id = 1", [1, 2]),
        (f"select id, sum(v) {W} rows 1 preceding) from raw.t0", "id in (1, 5)", [1, 4, 5]),
        (f"select id, lag(v) {W}) from raw.t0", "id = 3", [2, 3]),
        (f"select id, lead(v, 2) {W}) from raw.t0", "id = 1", [1, 2, 3]),
        (
            f"select id, first(v ignore nulls) {W}), count(v) filter (v > 0) {W}) from raw.t0",
            "id = 2",
            [1, 2],
        ),
        (f"select * from raw.t0 qualify row_number() {W} desc) = 1", "k = 1", [3]),
        (f"select id, sum(v) {W}) s from raw.t0 order by s desc limit 1", "true", [1, 2, 3]),
        ("select k, sum(sum(v)) over (order by k) from raw.t0 group by k", "k = 2", [1, 2, 3, 4, 5]),
        ("select k, sum(v) from raw.t0 group by rollup (k)", "k is null", [1, 2, 3, 4, 5, 6]),
        ("select distinct on (k) k, v from raw.t0 order by k, v desc", "k = 1", [3]),
        ("select k from raw.t0 order by v desc limit 2", "true", [2, 3]),
        ("select id, unnest([v, v + 1]) as x from raw.t0", "x = 21", [2]),
        ("select id, x from raw.t0, unnest([v, v + 1]) as u(x)", "x = 21", [2]),
        (
            "select raw.t0.id from raw.t0 where v > (select avg(v) from raw.t0 where k = 2)",
            "id = 6",
            [4, 5, 6],
        ),
        (
            "with c(a, b) as (select id, v from raw.t0) select c.* from c join c d on c.a = d.a + 1",
            "a = 2",
            [1, 2],
        ),
        ("select * exclude (v) replace (k + 1 as k) from raw.t0 t -- the end", "k = 4", [6]),
        ("select a.id from raw.t0 a asof join raw.t0 b on a.v > b.v", "id = 2", [1, 2]),
        ("select count(*) from raw.t0 where k in (select k from raw.t0 where v = 5)", "true", [4, 5]),
        (
            "(select id from raw.t0) union all (select id + 10 from raw.t0) order by 1 desc limit 1",
            "true",
            [6],
        ),
    ],
)
def test_what_the_generator_lacks(world, sql, where, ids):
    with asking(world, sql) as asked:
        assert (asked.back(where), asked.doubts) == ({("t0", n) for n in ids}, [])


@pytest.mark.parametrize(
    "sql",
    [
        "pivot (select k, v from raw.t0) on k using sum(v)",
        "from (select k, v from raw.t0) pivot (sum(v) for k in (1, 2))",
        "select max(columns('^[kv]$')) from raw.t0",
        "with recursive r(n) as (select min(id) from raw.t0 union all select n + 1 from r where n < 3) from r",
        "select * from raw.t0 a, lateral (select max(v) from raw.t0 b where b.k = a.k)",
    ],
)
def test_what_cannot_be_followed_is_a_superset_and_says_so(world, sql):
    with asking(world, sql) as asked:
        assert len(asked.back("true")) == len(FIXED)
        assert "cannot be followed" in asked.doubts[0]


def test_a_cell_leaves_out_the_windows_of_other_columns(world):
    sql = f"with w as (select id, v, sum(v) {W}) as s from raw.t0) select id, 2 * v as twice, s + 1 as more from w"
    for column, ids in (("twice", [3]), ("more", [1, 2, 3])):
        with asking(world, sql, needs=frozenset([column])) as asked:
            assert asked.back("id = 3") == {("t0", n) for n in ids}


@pytest.mark.parametrize(
    ("sql", "by"),
    [
        ("from raw.t0 where k < 9 and v > 10 and id > 0", "where v > 10"),
        (
            "from raw.t0 a left join raw.t1 b using (id) join raw.t2 c on c.v = a.v + 1",
            "JOIN raw.t2 AS c ON c.v = a.v + 1",
        ),
        ("select k from raw.t0 group by k having count(*) < 3", "HAVING count(*) < 3"),
        (
            "from raw.t0 qualify row_number() over (order by id desc) = 1",
            "QUALIFY row_number() OVER (ORDER BY id DESC) = 1",
        ),
        ("select k from raw.t0 except select k from raw.t1", "except"),
    ],
)
def test_forward_names_what_dropped_a_record(world, sql, by):
    with asking(world, sql) as asked:
        assert (asked.forward("t0", 1), asked.drops) == (set(), [by])


S = "sum(v) over (partition by k)"


@pytest.mark.parametrize(
    ("sql", "column", "where", "ids"),
    [
        ("select distinct k, now() as at_ from raw.t0", None, "k = 1", [1, 2, 3]),
        (
            f"with a as (select id + 10 as id, v from raw.t0), b as (select id, {S} as s from raw.t0) from a union all from b",
            "v",
            "id = 1",
            [1, 2, 3],
        ),
        (
            "select v > (select avg(v) from raw.t0) as big, count(*) n from raw.t0 group by 1",
            "n",
            "big",
            range(1, 7),
        ),
        (
            "select id in (select id from raw.t0 where id < 4), max(k) m from raw.t0 group by all",
            None,
            "m = 3",
            [4, 5, 6],
        ),
        (f"select id, s.* from (select id, {{'total': {S}}} as s from raw.t0)", "total", "id = 1", [1, 2, 3]),
        (f"with w as (select id, {S} as s from raw.t0) from w as x(id, total)", "total", "id = 1", [1, 2, 3]),
        (f"select id, v_1 as total from (select *, {S} as v from raw.t0)", "total", "id = 1", [1, 2, 3]),
        (
            f"with w as (select id, {S} as s from raw.t0) select id, to_json(w) as j from w",
            "j",
            "id = 1",
            [1, 2, 3],
        ),
        (f"select distinct on (1) k, {S} as s, id from raw.t0 order by 1, 2, 3", "id", "k = 1", [1, 2, 3]),
        (
            "with t as (select k from raw.t0) select any_value(k) k, count(*) n from t group by t",
            None,
            "n = 3",
            [1, 2, 3],
        ),
        (
            "select k, percentile_cont(0.5) within group (order by v) from raw.t0 group by k",
            None,
            "k = 1",
            [1, 2, 3],
        ),
    ],
)
def test_awkward_sql_is_exact_or_says_that_it_is_a_superset(world, sql, column, where, ids):
    with asking(world, sql, needs=column and frozenset([column])) as asked:
        found, expected = asked.back(where), {("t0", n) for n in ids}
        assert found == expected or (found > expected and asked.doubts)
