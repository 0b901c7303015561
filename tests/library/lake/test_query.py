"""What a query may do, and which files it lists."""

import re

import duckdb
import pytest

from headwater.lake.read_only import ACTING
from headwater.project.errors import HeadwaterError, UsageError
from tests.library.lake.watching import listed_files
from tests.library.workspace import Workspace


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("query") / "shop")
    shop.source()
    shop.model("staging.all_orders", "{{ config(materialized='view') }} from {{ source('raw', 'orders') }}")
    for n in range(1, 5):
        shop.deliver(n, (n, 10 * n))
    shop.run(1, 4)
    return shop


@pytest.mark.parametrize(
    "query",
    [
        "",
        "copy raw.orders to 'x'",
        "with c as (copy raw.orders to 'x') select 1",
        "with c as not materialized ( /* */ COPY (select 1) to 'x') select 1",
        "with c as (with d as (select 1) copy d to 'x') select 1",
        "with c as (copy (select 1) to 'x') pivot raw.orders on id using count(*)",
        "/* */ explain (analyze) copy raw.orders to 'x'",
        "explain analyze with c as (copy raw.orders to 'x') select 1",
        "select 1; copy raw.orders to 'x'",
        "attach 'x'",
        "select '\udcff'",
        "export database 'x'",
        "create table t as select 1",
        "set threads = 1",
        "load json",
        "pragma enable_profiling",
        "call checkpoint()",
        "from enable_logging(storage = 'file', storage_path = 'x')",
        "from system.main.\"Enable_Profiling\" (save_location = 'x')",
        "from query('from enable_logging()')",
        "from raw.orders at (version => (select 1 from enable_logging(storage = 'file', storage_path = 'x')))",
    ],
)
def test_it_only_reads(lake, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HeadwaterError) as refusal:
        lake.rows(query)
    assert isinstance(refusal.value, UsageError) or "Parser Error" in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_every_table_function_is_known_to_read_or_is_refused():
    """A new version of DuckDB may bring one that writes."""
    readers = re.compile(
        r"(duckdb|read|parquet|pragma|test|python|arrow|pandas|histogram|repeat|icu|pg)(_\w+)?|json_(each|tree)"
        r"|range|generate_series|glob|unnest|summary|seq_scan|sniff_csv|which_secret|query_table"
    )
    names = duckdb.sql(
        "select function_name from duckdb_functions() where function_type like 'table%'"
    ).fetchall()
    assert {name for (name,) in names if not (readers.fullmatch(name) or ACTING.fullmatch(name))} == set()


@pytest.mark.parametrize(
    "query",
    [
        "select count(copy), 'as (copy' from (select 1 as copy); -- the end",
        "describe raw.orders",
        "describe",
        "summarize staging.all_orders",
        "explain (format json) from raw.orders",
        "explain analyze (from raw.orders)",
        "from query_table('raw.orders')",
        "from pragma_table_info('raw.orders')",
        "from information_schema.columns, raw.orders where table_name = 'all_orders' and column_name = 'amount'",
    ],
)
def test_what_only_reads_is_let_through(lake, query):
    assert lake.rows(query)
    assert lake.cli("sql", query, "--format", "csv").stdout.count("\n") > 1


@pytest.mark.parametrize(
    ("rest", "files"),
    [
        ("where _day = '2024-01-02'", 1),
        ("where id > 0 and A._DAY between date '2024-01-02' and '2024-01-03'", 2),
        ("where _day in ('2024-01-01', '2024-01-02'::date)", 2),
        ("where _day >= '2024-01-03' and _day < '2025-01-01'", 2),
        ("where _day = '2030-01-01'", 0),
        ("left join raw.orders b using (id) where a._day = '2024-01-01' and b._day = '2024-01-01'", 1),
        ("where _day <> '2024-01-02'", 4),
        ("where _day not in ('2024-01-02')", 4),
        ("where _day not between '2024-01-02' and '2024-01-03'", 4),
        ("where _day = '2024-01-02' or id = 4", 4),
        ("where _day in ('2024-01-02', date '2024-01-02' + 2)", 4),
        ("where _day > null", 4),
        ("where _day = '2024-01-02' and id < (select max(id) from raw.orders)", 4),
        ("where _day = '2024-01-02' and id < (select max(id) from staging.all_orders)", 4),
        ("where _day = '2024-01-02' and id < (select max(id) from query_table('raw.orders'))", 4),
        ("join raw.orders b on b.id = a.id + 1 where a._day = '2024-01-02'", 4),
        ("positional join range(4) where a._day = '2024-01-02' and range = 1", 4),
    ],
)
def test_only_the_days_that_a_filter_can_match_are_listed(lake, rest, files, monkeypatch):
    expected = lake.rows(
        f"select a.id from staging.all_orders a {rest}".replace("raw.orders", "staging.all_orders")
    )
    listed = listed_files(monkeypatch)
    assert lake.rows(f"select a.id from raw.orders a {rest}") == expected
    assert len(listed) == files


def test_a_view_that_no_longer_fits_its_table_breaks_only_itself(shop):
    shop.source()
    shop.model(
        "staging.amounts",
        "{{ config(materialized='view') }} select amount from {{ source('raw', 'orders') }}",
    )
    shop.deliver(1, (1, 10))
    shop.run(1)
    (shop.root / "dbt_project/models/staging/amounts.sql").unlink()
    shop.source(columns={"id": "bigint"})
    shop.run(1)
    assert "orders" in shop.cli("sql", "show all tables").stdout
    with pytest.raises(HeadwaterError, match=r"The view staging\.amounts no longer works"):
        shop.rows("from staging.amounts")
