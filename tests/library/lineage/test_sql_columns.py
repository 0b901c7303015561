"""Column lineage of dbt models. See links.py for how links are written."""

import json
import subprocess
import sys

import duckdb
import pytest

from headwater.dbt.tracer import trace_model
from headwater.lineage.tracing.functions import AGGREGATES
from headwater.project.tables import Stage, Table, TableKind
from tests.library.lineage.links import capture, described
from tests.library.lineage.sample_tables import SCHEMAS, missing_edges, rows_of
from tests.library.workspace import daily, errors

ALL_OF_U = "u.c:? u.k:?"
CASES = {
    # Expressions
    "select A as x, b, a + b as y, 1 as z from raw.t": "x = t.a; B = t.B; y = t.B:T t.a:T; z =",
    "select a + 1, sum(b) over () from raw.t": "(a + 1) = t.a:T; sum(b) OVER () = t.B:A",
    "select case when a > 1 then b else k end x, if(a > 1, b, 0) y, case k when a then 1 end z from raw.t": "x = t.B:T t.a:C t.k:T; y = t.B:T t.a:C; z = t.a:C t.k:C",
    "select a + 1 as x, x * b as y, b as a, a as z from raw.t where x > 1": "x = t.a:T; y = t.B:T t.a:T; a = t.B; z = t.a | t.a:F",
    "select x: a.abs(), y: t.b.greatest(k), z: #1, w: raw.t.a from raw.t": "x = t.a:T; y = t.B:T t.k:T; z = t.k; w = t.a",
    "select date_trunc(unit, d) x, extract(year from d) y, d + interval (s.x) day z, current_date w from raw.n": "x = n.d:T n.unit:T; y = n.d:T; z = n.d:T n.s:T; w =",
    "select upper(j -> 'x') x, j ->> '$.y' y from (select to_json(s) j from raw.n)": "x = n.s:T; y = n.s:T",
    "select substring(unit from s.x) x, trim(both 'y' from unit) y, try_cast(d as text) z from raw.n": "x = n.s:T n.unit:T; y = n.unit:T; z = n.d:T",
    "select a between b and 3 x, a in (1, k) y, a is distinct from b z from raw.t; -- done": "x = t.B:T t.a:T; y = t.a:T t.k:T; z = t.B:T t.a:T",
    # Stars
    "from raw.t": "k = t.k; a = t.a; B = t.B",
    "from raw.t select a where b > 1": "a = t.a | t.B:F",
    "select * exclude (k) replace (a + k as a) rename (b as z) from raw.t": "a = t.a:T t.k:T; z = t.B",
    "select * exclude (u.k, a) from raw.t, raw.u": "k = t.k; B = t.B; c = u.c",
    "select * from raw.t, raw.u": "k = t.k; a = t.a; B = t.B; k_1 = u.k; c = u.c",
    "select k_1 from (select * from raw.t, raw.u)": "k_1 = u.k",
    "select * rename (a as b, b as a) from raw.t": "k = t.k; b = t.a; a = t.B",
    "select * exclude (u.c) from raw.t join raw.u using (k)": "k = t.k; a = t.a; B = t.B | t.k:J u.k:J",
    "select * like 'a%' from raw.t": "a = t.a",
    "select columns('^[ak]$'), columns(['b']) from raw.t": "k = t.k; a = t.a; B = t.B",
    r"""select max(columns(* exclude (k))) as "max_\0" from raw.t""": "max_a = t.a:A; max_B = t.B:A",
    "select columns(lambda x: x like 'a%') + k from raw.t": "a = t.a:T t.k:T",
    "select coalesce(*columns('a|B')) x from raw.t where columns('k|a') > 0": "x = t.B:T t.a:T | t.a:F t.k:F",
    "select to_json(u) x from raw.u": "x = u.c:T u.k:T",
    # Joins
    "select a, c from raw.t join raw.u on t.k = u.k": "a = t.a; c = u.c | t.k:J u.k:J",
    "select * from raw.t left join raw.u using (k)": "k = t.k; a = t.a; B = t.B; c = u.c | t.k:J u.k:J",
    "select k, t.k as x from raw.t right join raw.u using (k)": "k = u.k; x = t.k | t.k:J u.k:J",
    "select k from raw.t full join raw.u using (k)": "k = t.k:T u.k:T | t.k:J u.k:J",
    "select u.* from raw.t natural join raw.u": "k = u.k; c = u.c | t.k:J u.k:J",
    "select x.a, y.b from raw.t x join raw.t y on x.k = y.a": "a = t.a; B = t.B | t.a:J t.k:J",
    "select * from raw.u semi join raw.t on c = a": "k = u.k; c = u.c | t.a:F u.c:F",
    "select c from raw.u anti join raw.t using (k)": "c = u.c | t.k:F u.k:F",
    "select b from raw.t asof join raw.u on a >= c": "B = t.B | t.a:J u.c:J",
    "select a, c from raw.t positional join raw.u": "a = t.a; c = u.c",
    "select a, d from raw.n, (raw.t join raw.u using (k))": "a = t.a; d = n.d | t.k:J u.k:J",
    "select x from raw.t, lateral (select c + b as x from raw.u where u.k = t.k)": "x = t.B:T u.c:T | t.k:F u.k:F",
    # Groups and windows
    "select k, sum(a) + 1 x, count(*) y from raw.t group by k having max(b) > 1": "k = t.k; x = t.a:A; y = | t.B:F t.k:G",
    "select k + 1 x, sum(a) filter (b > 1) y, y * 2 z from raw.t group by all": "x = t.k:T; y = t.B:C t.a:A; z = t.B:C t.a:A | t.k:G",
    "select k, sum(a) x, rank() over (order by x) y from raw.t group by all": "k = t.k; x = t.a:A; y = t.a:W | t.k:G",
    "select k % 2 x, a, mad(b) y from raw.t group by x, 2": "x = t.k:T; a = t.a; y = t.B:A | t.a:G t.k:G",
    "select sum(a) x from raw.t group by rollup (k), grouping sets ((b), ())": "x = t.a:A | t.B:G t.k:G",
    "select list(a order by b) x, count(distinct k) y, string_agg(a, ',' order by k) z from raw.t": "x = t.B:S t.a:A; y = t.k:A; z = t.a:A t.k:S",
    "select percentile_cont(0.5) within group (order by a) x, arg_max(a, b) y from raw.t": "x = t.a:A; y = t.B:A t.a:A",
    "select list(a) x, sum(a) y from (from raw.t order by b)": "x = t.B:S t.a:A; y = t.a:A",
    "select distinct a from raw.t": "a = t.a | t.a:G",
    "select distinct on (k) a from raw.t order by b": "a = t.a | t.B:S t.k:G",
    "select sum(a) over (partition by k order by b) x, lag(a) over (order by k) y, rank() over (order by b) z from raw.t": "x = t.B:W t.a:A t.k:W; y = t.a:T t.k:W; z = t.B:W",
    "select sum(a) over v x from raw.t window w as (partition by k), v as (w order by b)": "x = t.B:W t.a:A t.k:W",
    "select sum(a) over (order by k rows b preceding) x from raw.t where b > 0": "x = t.B:W t.a:A t.k:W | t.B:F",
    "select first_value(a ignore nulls) over (order by k) x, sum(a) filter (b > 1) over () y from raw.t": "x = t.a:A t.k:W; y = t.B:C t.a:A",
    "select a from raw.t qualify row_number() over (partition by k order by b) = 1": "a = t.a | t.B:F t.k:F",
    # Order
    "select a from raw.t order by b": "a = t.a | t.B:S",
    "select a as b from raw.t order by b": "b = t.a | t.a:S",
    "select a, k from raw.t order by all": "a = t.a; k = t.k | t.a:S t.k:S",
    "select sum(a) x from (from raw.t order by b)": "x = t.a:A",
    "select a from (from raw.t order by b) where k > 1": "a = t.a | t.B:S t.k:F",
    "select sum(a) x from (from raw.t order by 3 limit 3)": "x = t.a:A | t.B:S",
    "select a from (from raw.t order by b) limit (select max(c) from raw.u)": "a = t.a | t.B:S u.c:F",
    "select a from raw.t using sample 3 rows (reservoir, 1)": "a = t.a",
    # Set operations
    "select a from raw.t union all select c + 1 from raw.u": "a = t.a u.c:T",
    "select a from raw.t union select c from raw.u order by a limit 2": "a = t.a u.c | t.a:G t.a:S u.c:G u.c:S",
    "from raw.t union all by name from raw.u": "k = t.k u.k; a = t.a; B = t.B; c = u.c",
    "select a from raw.t except select c from raw.u where k > 1": "a = t.a | t.a:F u.c:F u.k:F",
    "select a from raw.t union all select b from raw.t intersect select c from raw.u": "a = t.B t.a | t.B:F u.c:F",
    "(select a from raw.t order by b limit 1) union all (values (1))": "a = t.a | t.B:S",
    # CTEs and subqueries
    "with x as (select a + 1 p, b q from raw.t), unused as (from raw.u where c > 1) select p from x": "p = t.a:T",
    "with x(p) as (select sum(a) from raw.t), y as (select p + 1 q from x) select q from y": "q = t.a:A",
    "with x as (select case when a > 1 then 1 end p from raw.t) select sum(p) q from x": "q = t.a:C",
    "with x as (select a from raw.t) select * from (with x as (select a + 1 y from x) from x)": "y = t.a:T",
    "select a, (select max(c) from raw.u where u.k = t.k) x from raw.t": "a = t.a; x = t.k:C u.c:A u.k:C",
    "select a from raw.t where exists (select * from raw.u where c = b)": "a = t.a | t.B:F u.c:F",
    "select a from raw.t where b in (select c from raw.u) or k > all (select k from raw.u)": "a = t.a | t.B:F t.k:F u.c:F u.k:F",
    "select array(select c from raw.u order by k) x": "x = u.c:T u.k:C",
    "select x, a from raw.t join (values (1, 2)) v(k, x) using (k)": "x =; a = t.a | t.k:J",
    "with recursive r(p, q, o, i) as (select a, b, k, 0 from raw.t union all select q, o, o, i + 1 from r where i < 3) select p, o from r": "p = t.B t.a t.k; o = t.k",
    "with recursive r as (select a p, b from raw.t union all select p + 1, b from r where p < b) select p from r": "p = t.a:T | t.B:F t.a:F",
    # Structs and lists
    "select p.x, p['y'] y, struct_extract(p, 'x') z, p from (select {'x': a, 'y': b + 1} p from raw.t)": "x = t.a; y = t.B:T; z = t.a; p = t.B:T t.a:T",
    "select p.* from (select struct_insert(struct_pack(x := a), y := b) p from raw.t)": "x = t.a; y = t.B",
    "select p.q.x from (select {q: {x: a, y: b}} p from raw.t union all select {q: {x: c, y: k}} from raw.u)": "x = t.a u.c",
    "select s.x, n.s.y, (s).x z from raw.n": "x = n.s:T; y = n.s:T; z = n.s:T",
    "select map {k: a} x, map {'z': b} y from raw.t where k > 0": "x = t.a:T t.k:T; y = t.B:T | t.k:F",
    "select e.x from raw.t, unnest([{x: a}, {x: b}]) z(e)": "x = t.B:T t.a:T",
    "select unnest(s), d from raw.n": "x = n.s:T; y = n.s:T; d = n.d",
    "select unnest(l) x, d from raw.n": "x = n.l:T; d = n.d | n.l:J",
    "select x, i from raw.n, unnest(l) with ordinality e(x, i)": "x = n.l:T; i = n.l:T | n.l:J",
    "select i from raw.t, range(a) r(i)": "i = t.a:T | t.a:J",
    "select list_transform(l, lambda d: d + s.x) x, list_filter(l, lambda e: e > s.y) y, l[s.x:2] z from raw.n": "x = n.l:T n.s:T; y = n.l:T n.s:C; z = n.l:T n.s:T",
    "select [d + 1 for d in l if d > s.x] x from raw.n": "x = n.l:T n.s:C",
    # Pivots
    "pivot raw.t on a in (1, 2) using sum(b)": "k = t.k; 1 = t.B:A t.a:C; 2 = t.B:A t.a:C | t.k:G",
    "pivot raw.t on a in (1) using sum(b) as x, max(k) as y": "1_x = t.B:A t.a:C; 1_y = t.a:C t.k:A",
    """select k, "1" x from (pivot raw.t on a using sum(b) group by k)""": "k = t.k; x = t.B:A t.a:C | t.k:G",
    'select * rename ("1_x" as z_y) from (pivot raw.t on a in (1) using sum(b) as x, max(k) as y)': "z_y = t.B:A t.a:C; 1_y = t.a:C t.k:A",
    "from raw.t pivot (sum(b) for a in (1 as one))": "k = t.k; one = t.B:A t.a:C | t.k:G",
    "unpivot raw.t on columns(* exclude (k)) into name x value y": "k = t.k; x =; y = t.B t.a | t.B:F t.a:F",
    "from raw.t unpivot include nulls (y for x in (a, b))": "k = t.k; x =; y = t.B t.a",
    # What cannot be seen into
    "select c from query_table('raw.u')": f"c = {ALL_OF_U} | {ALL_OF_U}",
    "select unnest([{k: c}], recursive := true), k from raw.u": f"k = {ALL_OF_U}; k_1 = {ALL_OF_U}",
    "select c, rowid x from raw.u": f"c = u.c; x = {ALL_OF_U}",
    "select column_name from (describe raw.u)": f"column_name = {ALL_OF_U} | {ALL_OF_U}",
    "select a from raw.t -- depends_on: raw.u": "a = t.a",
}

BASE = "select k, sum(a) + 1 as x, max(c) as y from raw.t join raw.u using (k) where b > 1 group by all"
EDITS = [
    (BASE, BASE.replace("select", "-- why\nSELECT\n  /* key */").replace("sum(a)", "(SUM( t.A ))"), ""),
    (BASE, f"with first as ({BASE.replace('from raw.t', 'from raw.t as z')}) from first", ""),
    (BASE, BASE.replace("k,", "k, min(b) as added, 'note' as note,"), ""),
    (BASE, BASE.replace("+ 1", "+ 2"), "x"),
    (BASE, BASE.replace("max", "min"), "y"),
    (BASE, BASE.replace("sum(a)", "sum(distinct a)"), "x"),
    (BASE, BASE.replace("> 1", ">= 1"), "rows"),
    (BASE, BASE.replace("join", "left join"), "rows"),
    (BASE, BASE.replace("all", "k, b"), "rows"),
    ("select x.a from raw.t x, raw.t y", "select y.a from raw.t x, raw.t y", "a"),
    ("select a - b x from raw.t", "select b - a x from raw.t", "x"),
    ("select a::int x, 'p' y from raw.t", "select a::text x, 'P' y from raw.t", "x y"),
    ("select unit like 'y%' x from raw.n", "select unit not like 'y%' x from raw.n", "x"),
    ("select d + interval 1 day x from raw.n", "select d + interval 1 month x from raw.n", "x"),
    ("select to_json(s) ->> '$.x' x from raw.n", "select to_json(s) ->> '$.X' x from raw.n", "x"),
    (
        "select lag(a) over (order by k) x from raw.t",
        "select lag(a) over (order by k desc) x from raw.t",
        "x",
    ),
    ("select a from raw.t order by k limit 1", "select a from raw.t order by k limit 2", "rows"),
    (
        "select list_apply(l, lambda p: p + 1) x from raw.n",
        "select list_apply(l, lambda q: q + 1) x from raw.n",
        "",
    ),
    (
        "select sum(a) over () x from raw.t where b > 1",
        "select x from (select b, sum(a) over () x from raw.t) where b > 1",
        "x",
    ),
    (
        "with recursive r(p, q) as (select 1, 1 union all select p + 1, q + p from r where p < 5) from r",
        "with recursive r(p, q) as (select 1, 1 union all select p + 2, q + p from r where p < 5) from r",
        "p q rows",
    ),
]


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("create schema raw")
        for table in SCHEMAS:
            load(connection, table)
        yield connection


def load(connection, table, perturbed=None):
    connection.register("given", rows_of(table, perturbed))
    connection.execute(f"create or replace table {table} as from given")


def model(sql):
    code = {"m.sql": sql, "settings": "{}"}
    return Table("marts.m", Stage.DBT, TableKind.WHOLE, "table", "m.sql", code)


def tables_in(sql):
    return [table for table in SCHEMAS if table in sql]


def rows(connection, sql):
    connection.execute(f"create or replace table result as {sql}")
    return connection.sql("from result").to_arrow_table()


def traced(connection, sql):
    inputs = {table: SCHEMAS[table] for table in tables_in(sql)}
    return trace_model(model(sql), sql, inputs, rows(connection, sql).column_names)


@pytest.mark.parametrize("sql", CASES)
def test_links(connection, sql):
    lineage = traced(connection, sql)
    assert described(lineage) == CASES[sql]
    assert (len(lineage.logic) == len(lineage.columns)) == ("?" not in CASES[sql])


@pytest.mark.parametrize("sql", CASES)
def test_no_edge_is_missing(connection, sql):
    def run(table, column):
        if table:
            load(connection, table, column)
        result = rows(connection, sql).to_pylist()
        if table:
            load(connection, table)
        return result

    assert missing_edges(traced(connection, sql), tables_in(sql), run) == []


@pytest.mark.parametrize(("before", "after", "touched"), EDITS)
def test_logic_changes_with_what_an_edit_touches(connection, before, after, touched):
    old, new = traced(connection, before), traced(connection, after)
    changed = [name for name in old.columns if old.logic[name] != new.logic[name]]
    assert [*changed, *(["rows"] if old.row_logic != new.row_logic else [])] == touched.split()


def test_every_aggregate_of_duckdb_is_known(connection):
    query = "select function_name from duckdb_functions() where function_type = 'aggregate'"
    assert {name for (name,) in connection.execute(query).fetchall()} <= AGGREGATES


@pytest.mark.slow
def test_long_queries():
    steps = ", ".join(f"s{n + 1} as (select *, a + {n} as c{n} from s{n})" for n in range(500))
    total = " + ".join(f"c{n}" for n in range(500))
    sql = f"with s0 as (from raw.t), {steps} select {total} x from s500" + " union all select b from s0" * 500
    assert described(trace_model(model(sql), sql, {"raw.t": SCHEMAS["raw.t"]}, ["x"])) == "x = t.B t.a:T"


ORDERS = "{{ source('raw', 'orders') }}"
OPAQUE = "orders._day:? orders._row_id:? orders.amount:? orders.id:?"
MODELS = {
    "hooked": f"{{{{ config(post_hook='select 1') }}}} select id from {ORDERS}",
    "inlined": "select {{ run_query('select max(amount) from ' ~ source('raw', 'orders'))[0][0] if execute }} as id from "
    + ORDERS,
    "macro": f"select id, twice(amount) as x from {ORDERS}",
    "daily": f"{daily()} select _day, amount from {ORDERS}",
    "dated": f"{daily()} select _day, '{{{{ model.batch.event_time_start if model.batch }}}}' as start from {ORDERS} as o",
    "merged": f"{{{{ config(materialized='incremental', unique_key='id') }}}} select id, amount from {ORDERS}",
}


@pytest.mark.slow
def test_materializations(shop, monkeypatch):
    shop.source()
    for name, sql in MODELS.items():
        shop.model(f"marts.{name}", sql)
    python = "def model(dbt, session):\n    return dbt.source('raw', 'orders').select('id')\n"
    shop.write("dbt_project/models/marts/python.py", python)
    shop.write("dbt_project/seeds/rates.csv", "rate\n1\n")
    settings = "unique_key='id', strategy='check', check_cols=['amount']"
    shop.write(
        "dbt_project/snapshots/history.sql",
        f"{{% snapshot history %}}{{{{ config({settings}) }}}} select id, amount from {ORDERS}{{% endsnapshot %}}",
    )
    project = shop.root / "dbt_project/dbt_project.yml"
    project.write_text(project.read_text() + "\non-run-start: create macro twice(x) as x * 2\n")
    lineages = capture(monkeypatch)
    shop.deliver(1, (1, 5))
    assert errors(shop.run(1)) == []
    first = dict(lineages)
    shop.deliver(2, (1, 6))
    assert errors(shop.run(2)) == []

    when = "orders.amount:C orders.id:C"
    assert {name: described(lineage) for name, lineage in first.items() if name != "raw.orders"} == {
        **{f"marts.{name}": f"id = {OPAQUE} | {OPAQUE}" for name in ("hooked", "inlined", "python")},
        "marts.macro": f"id = orders.id; x = {OPAQUE}",
        "marts.daily": "_day = orders._day; amount = orders.amount",
        "marts.dated": "_day = orders._day; start =",
        "marts.merged": "id = orders.id; amount = orders.amount | orders.id:J",
        "seeds.rates": "rate =",
        "snapshots.history": f"id = orders.id; amount = orders.amount; dbt_scd_id = {when} orders.id:T; "
        f"dbt_updated_at = {when}; dbt_valid_from = {when}; dbt_valid_to = {when} | orders.amount:F orders.id:J",
    }
    assert described(lineages["marts.merged"]) == (
        "id = merged.id orders.id; amount = merged.amount orders.amount | merged.id:J orders.id:J"
    )
    assert not first["marts.hooked"].logic and first["seeds.rates"].logic
    for name, lineage in lineages.items():
        assert (lineage.logic, lineage.row_logic) == (first[name].logic, first[name].row_logic), name


@pytest.mark.slow
def test_another_process_remembers_without_sqlglot_and_agrees_with_it(new_workspace):
    script = """
import json, sys
from pathlib import Path
from headwater.project.settings import load_settings
from headwater.dbt.lineage import model_lineage
from headwater.project.tables import TableKind, Stage, Table
from headwater.state.database import Database
table = Table("marts.m", Stage.DBT, TableKind.WHOLE, "table", "m", {"settings": ""})
sql = "select a, sum(b) x from raw.t group by all"
lineage = model_lineage(Database(load_settings(Path(sys.argv[1]))), table, sql, {"raw.t": {"a": "INTEGER", "b": "INTEGER"}}, ["a", "x"])
print(json.dumps(["sqlglot" in sys.modules, repr(lineage)]))
"""

    def run(shop):
        command = [sys.executable, "-c", script, shop.root]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    shop = new_workspace()
    first = run(shop)
    assert first[0]
    assert (run(shop), run(new_workspace())) == ([False, first[1]], first)
