"""`new source PIPELINE --from dbt` writes contracts that give models the rows that plain dbt reads."""

import json
import sqlite3
from contextlib import chdir, closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import duckdb
import pytest
import yaml

from tests.library.workspace import statuses

pytestmark = pytest.mark.slow

FILES = {
    "plain.csv": "Id,Full Name,_loaded_at,day,ok\n1,Ann ,2024-01-01 23:30:00,13/01/2024,true\n"
    '2,"",,14/01/2024,false\n3,Total,2024-01-02 01:00:00,15/01/2024,\n',
    "told.txt": "a title\nx|y\n1|NA\n2|1,5\n",
    "bare.csv": "1,a\n2,b\n",
    "parts/a.json": '{"id": 1, "tags": ["x"], "size": {"w": 1.5}}\n',
    "parts/b.json": '{"id": 2}\n',
}
LOCATIONS = {
    "plain": "'data/plain.csv'",
    "told": "read_csv('data/told.txt', delim='|', skip=1, header=true, nullstr='NA', decimal_separator=',', "
    "columns={'id': 'integer', 'amount': 'decimal(5,2)'})",
    "bare": "read_csv_auto('./data/bare.csv')",
    "parts": "read_json('data/parts/*.json', union_by_name=true)",
    "typed": "'data/typed.parquet'",
}
TYPED = (
    "select 7 as id, 1.10::decimal(9,2) as price, timestamp '2024-03-31 02:30:00' as local, "
    "timestamptz '2024-01-01 00:00:00+00' as instant, [1, 2] as parts, '' as blank, null::date as nothing"
)


def declare(shop, *sources):
    shop.write("dbt_project/models/sources.yml", yaml.safe_dump({"sources": sources}, sort_keys=False))


def contract(shop, name):
    return yaml.safe_load((shop.root / f"sources/shop/{name}.yml").read_text())


def described(connection, query):
    rows = connection.execute(query)
    return [(name, str(kind)) for name, kind, *_ in rows.description], sorted(rows.fetchall(), key=repr)


def test_models_get_the_columns_types_and_rows_that_duckdb_reads(shop):
    for name, text in FILES.items():
        shop.write(f"dbt_project/data/{name}", text)
    folder = shop.root / "dbt_project"
    duckdb.execute(f"copy ({TYPED}) to '{folder}/data/typed.parquet'")
    with duckdb.connect(folder / "shop.duckdb") as own, duckdb.connect(folder / "crm.duckdb") as other:
        own.execute(f'create schema raw; create table raw."Order Lines" as {TYPED}')
        other.execute("create table people as select 1 as id, 'a' as _id")
    with closing(sqlite3.connect(folder / "old.db")) as old:
        old.executescript(
            "create table notes (id int, note text, w real); insert into notes values (1, 'a', 2.5)"
        )
    attach = [{"path": "crm.duckdb"}, {"path": "old.db", "type": "sqlite"}]
    output = {"type": "duckdb", "path": "shop.duckdb", "attach": attach}
    profile = {"headwater": {"target": "dev", "outputs": {"dev": output}}}
    shop.write("dbt_project/profiles.yml", yaml.safe_dump(profile))
    located = [
        {"name": name, "meta": {"external_location": location, "formatter": "template"}}
        for name, location in LOCATIONS.items()
    ]
    declare(
        shop,
        {
            "name": "files",
            "tables": [{"name": "plain", "meta": {"external_location": "data/{name}.csv"}}, *located[1:]],
        },
        {"name": "raw", "tables": [{"name": "lines", "identifier": "Order Lines"}]},
        {"name": "crm-eu", "database": "crm", "schema": "main", "tables": [{"name": "people"}]},
        {"name": "old", "database": "old", "schema": "main", "tables": [{"name": "notes"}]},
    )
    plain = {("files", name): location for name, location in LOCATIONS.items()}
    plain |= {("raw", "lines"): 'shop.raw."Order Lines"', ("crm-eu", "people"): "crm.people"}
    plain[("old", "notes")] = "(select 1::bigint as id, 'a' as note, 2.5::double as w)"
    for source, name in plain:
        shop.model(f"marts.{name}", f"select * from {{{{ source('{source}', '{name}') }}}}")
    assert "--from dbt" in shop.cli("check").output

    written = json.loads(shop.cli("new", "source", "shop", "--from", "dbt", "--json").stdout)

    assert (len(written["files"]), written["to_do"]) == (len(plain) + 1, [])
    del output["attach"][1]  # DuckDB needs an extension for it, which a run no longer does
    shop.write("dbt_project/profiles.yml", yaml.safe_dump(profile))
    assert statuses(shop.run(1)) == "p"
    with chdir(folder), duckdb.connect() as reference:
        reference.execute(
            "attach 'shop.duckdb' (read_only); attach 'crm.duckdb' (read_only); set TimeZone = 'UTC'"
        )
        for (_, name), location in plain.items():
            with shop.project.cursor(f"from marts.{name}") as cursor:
                assert described(cursor, f"from marts.{name}") == described(reference, f"from {location}")
    assert "already has a table" in shop.cli("new", "source", "shop", "--from", "dbt").output

    shop.write("dbt_project/data/bare.csv", "2,c\n")
    assert statuses(shop.run(2)) == "p"
    assert shop.rows("from marts.bare") == [(2, "c")]


@pytest.fixture
def served(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_what_is_declared_is_carried_over_and_what_is_left_is_said(shop, served, tmp_path):
    (tmp_path / "rates.csv").write_text("code,rate\nEUR,1.5\n")
    shop.source("known")
    before = (shop.root / "sources/shop/known.yml").read_text()
    shop.write("dbt_project/year=2024/a.csv", "a\n1\n")
    columns = [
        {"name": "id", "data_type": "int64", "description": "The key: unique.", "config": {"tags": ["pii"]}},
        {"name": "amount", "data_type": "number(12,2)"},
        {"name": "note"},
    ]
    freshness = {"warn_after": {"count": 12, "period": "hour"}, "error_after": {"count": 2, "period": "day"}}
    config = {"tags": ["sales"], "freshness": freshness, "loaded_at_field": "id"}
    orders = {"name": "orders", "description": "One row\nper order.", "columns": columns, "config": config}
    one = {"columns": [{"name": "id", "data_type": "integer"}]}
    locations = {
        "rates": served + "/{name}.csv",
        "hive": "*/a.csv",
        "named": "read_csv('a.csv', filename=true)",
    }
    declare(
        shop,
        {"name": "erp", "tables": [orders, {"name": "known"}, {"name": "unknown"}]},
        {
            "name": "far",
            "tables": [{"name": n, "meta": {"external_location": at}} for n, at in locations.items()],
        },
        {"name": "a_b", "tables": [{"name": "c", **one}]},
        {"name": "a", "tables": [{"name": "b_c", **one}]},
        {"name": "z", "tables": [{"name": "c", **one}]},
    )
    shop.model("marts.orders", "select * from {{ source('erp', 'orders') }}")

    written = shop.project.new_sources_from_dbt("shop")

    names = ["b_c", "source_a_b_c_1", "erp_orders", "far_rates", "z_c"]
    assert written.files == [f"sources/shop/{name}.yml" for name in names]
    assert (shop.root / "sources/shop/known.yml").read_text() == before
    assert contract(shop, "erp_orders") == {
        "description": "One row\nper order.",
        "tags": ["sales"],
        "path": "landing/shop/erp_orders.csv",
        "load": "snapshot",
        "allow_empty": True,
        "fresh_within": "12h",
        "columns": {
            "id": {"type": "bigint", "description": "The key: unique.", "tags": ["pii"]},
            "amount": "decimal(12,2)",
            "note": "text",
        },
    }
    rates = contract(shop, "far_rates")
    assert (rates["path"], rates["columns"]) == (f"{served}/rates.csv", {"code": "text", "rate": "double"})
    left = "\n".join(written.to_do)
    for said in (
        "Put its file at landing/shop/erp_orders.csv",
        "Give a type to note",
        "Give a_b.c `meta: {table: raw.source_a_b_c_1}`",
        "erp.unknown was given no contract",
        "no columns from the names of folders",
        "nothing like the option filename",
    ):
        assert said in left
    shop.write("landing/shop/erp_orders.csv", "id,amount,note\n1,2.50,a\n")
    shop.deliver(1, (1, 1), name="known")
    assert statuses(shop.run(1)) == "p"
    assert shop.column("select note from marts.orders") == ["a"]
    assert shop.column("select rate from raw.far_rates") == [1.5]
