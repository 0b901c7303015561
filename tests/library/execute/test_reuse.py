"""A table whose used columns come out as before keeps its files, and the lake is what a rebuild would give."""

import pytest

from tests.library.workspace import at_most, daily, day, errors, statuses

COLUMNS, HEADER = {"id": "bigint", "amount": "bigint", "note": "text"}, "id,amount,note"
ORDERS = "{{ source('raw', 'orders') }}"
BASE = "{{ ref('base') }}"
VIEW = "{{ config(materialized='view', event_time='_day') }}"


def built(result):
    """The tables of which a run built something."""
    return {change.table.partition(".")[2] for change in result.release.tables if change.reused < change.days}


def deliver(shop, n, *rows):
    shop.deliver(n, *rows, header=HEADER)


def start(shop, **models):
    shop.source(columns=COLUMNS)
    for name, sql in models.items():
        shop.model(f"marts.{name}", sql)
    deliver(shop, 1, (1, 5, "a"), (2, 6, "b"))
    deliver(shop, 2, (3, 7, "c"))
    result = shop.run(1, 2)
    assert statuses(result) == "pp", list(map(str, errors(result)))


def assert_as_if_rebuilt(shop):
    tables = shop.tables()
    assert built(forced := shop.run(1, 2, force=True)) == {
        c.table.partition(".")[2] for c in forced.release.tables
    }
    assert shop.tables() == tables


READERS = {
    "ids": daily() + f"select _day, id from {ORDERS}",
    "filtered": daily() + f"select _day, id from {ORDERS} where amount > 5",
    "sorted": f"select id from {ORDERS} order by amount desc limit 1",
    "nested": f"select id from (select id from {ORDERS} order by amount) union all select 0",
    "numbered": f"select row_number() over (order by id) as n from {ORDERS}",
    "counted": f"select count(*) as n from {ORDERS}",
    "traced": daily() + f"select _day, _row_id from {ORDERS}",
    "seen": VIEW + f"select _day, id, amount from {ORDERS}",
    "through": daily() + "select _day, string_agg(id, '') as ids from {{ ref('seen') }} group by all",
    "everything": "select * from {{ ref('seen') }}",
    "last": "select sum(id) as id from {{ ref('ids') }}",
}


def test_a_correction_builds_only_what_uses_the_columns_that_changed(shop):
    start(shop, **READERS)
    deliver(shop, 1, (1, 5, "a"), (2, 6, "other"))
    assert built(shop.run(1)) == {"orders", "traced", "nested"}
    deliver(shop, 1, (1, 9, "a"), (2, 6, "other"))
    assert built(shop.run(1)) == {"orders", "traced", "nested", "filtered", "sorted", "seen", "everything"}
    assert shop.rows("from marts.sorted") == [(1,)]
    assert statuses(shop.run(1, 2)) == "uu"
    deliver(shop, 1, (2, 6, "other"), (1, 9, "a"))
    assert built(shop.run(1)) == {"orders", *READERS} - {"counted"}
    assert shop.column("select ids from marts.through") == ["21", "3"]
    assert_as_if_rebuilt(shop)


@pytest.mark.slow
@pytest.mark.parametrize("config", [daily(), VIEW, "", "{{ config(materialized='view') }}"])
def test_an_edit_builds_only_the_readers_of_what_it_changed(shop, config):
    def edit(columns):
        shop.model("marts.base", f"{config}select _day, id, {columns} from {ORDERS}")
        result = shop.run(1, 2)
        assert not errors(result)
        return built(result) - {"base"}

    start(
        shop,
        base=f"{config}select _day, id, amount, 0.0::double as x from {ORDERS}",
        ids=f"select id from {BASE}",
        amounts=f"select sum(amount) as amount from {BASE}",
        signs=f"select x::varchar as x from {BASE}",
        star=f"select * from {BASE}",
        packed=f"select to_json(b)::varchar as row from (select * exclude (x, amount) from {BASE}) b",
        listed=f"select id, {{{{ adapter.get_columns_in_relation(ref('base')) | length }}}} as n from {BASE}",
    )
    assert edit("amount + 0 as amount, 0.0::double as x") == set()
    assert edit("amount * 2 as amount, 0.0::double as x") == {"amounts", "star"}
    assert edit("amount * 2 as amount, '-0.0'::double as x") == {"signs", "star"}
    assert edit("amount * 2 as amount, '-0.0'::double as x, note") == {"star", "packed", "listed"}
    assert edit("(amount * 2)::double as amount, '-0.0'::double as x, note") == {"amounts", "star", "listed"}
    assert not any(pipeline.older_code for pipeline in shop.project.status().pipelines)
    assert_as_if_rebuilt(shop)


def test_an_order_that_is_left_to_the_engine_does_not_count(shop):
    def edit(amount):
        shop.model("marts.base", f"select id, note, {amount} as amount from {ORDERS} group by id, note")

    edit("sum(amount)")
    start(shop, notes=f"select id, note from {BASE}")
    edit("sum(amount) + sum(sum(amount)) over (order by -sum(amount))::bigint * 0 + 1")
    assert built(shop.run(2)) == {"base"}
    with shop.project.cursor("from marts.base, marts.notes") as cursor:
        orders = [cursor.execute(f"select id from marts.{name}").fetchall() for name in ("base", "notes")]
    assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1])


def test_a_column_dropped_from_under_a_reader_is_an_error_even_if_no_output_needs_it(shop):
    start(
        shop,
        base=daily() + f"select _day, id, note from {ORDERS}",
        ids=f"select id from (select id, note from {BASE})",
    )
    shop.model("marts.base", daily() + f"select _day, id from {ORDERS}")
    assert {error.check.table for error in errors(shop.run(1, 2))} == {"marts.ids"}


def test_reused_files_are_gated_and_tested_against_what_did_change(shop):
    shop.source(columns=COLUMNS)
    shop.suite("marts.ids", at_most("id", 1, severity="warning"))
    shop.dbt_tests("ids", id=[{"relationships": {"arguments": {"to": "ref('notes')", "field": "id"}}}])
    start(
        shop,
        ids=daily() + f"select _day, id from {ORDERS}",
        notes=daily() + f"select _day, id from {ORDERS} where note != 'gone'",
    )
    deliver(shop, 1, (1, 5, "a"), (2, 6, "other"))
    result = shop.run(1)
    assert built(result) == {"orders", "notes"}
    assert [finding.check.table for finding in result.days[0].findings] == ["marts.ids"]
    deliver(shop, 1, (1, 5, "a"), (2, 6, "gone"))
    assert {error.check.table for error in errors(shop.run(1))} == {"marts.ids"}


@pytest.mark.slow
def test_jobs_reuse_their_files_and_let_their_readers(shop):
    def edit(factor):
        shop.job("base", "raw_orders", f"return raw_orders.withColumn('amount', F.col('amount') * {factor})")

    edit(1)
    shop.job("ids", "clean_base", "return clean_base.select('_day', 'id', '_row_id')")
    shop.job(
        "amounts", "clean_base", "return clean_base.groupBy('_day').agg(F.sum('amount').alias('amount'))"
    )
    body = "most = clean_base.agg(F.max('amount')).first()[0]\nreturn clean_base.select('id', F.lit(most).alias('most'))"
    shop.job("fetching", "clean_base", body)
    shop.job("tied", "clean_base", "return clean_base.dropDuplicates(['_day']).select('_day', 'id')")
    start(shop, notes="select note from {{ source('clean', 'base') }}")
    edit(2)
    assert built(shop.run(1, 2)) == {"base", "amounts", "fetching", "tied"}
    deliver(shop, 1, (1, 5, "a"), (2, 6, "b"), "")  # the same values, under new row ids
    assert built(shop.run(1)) == {"orders", "base", "ids", "tied"}
    assert_as_if_rebuilt(shop)


@pytest.mark.slow
def test_a_cumulative_table_and_a_reader_of_a_snapshot_reuse_theirs(shop):
    shop.source("rates", {"rate": "bigint", "note": "text"}, load="snapshot")
    shop.deliver(1, (2, "a"), name="rates", header="rate,note")
    new = "{% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}"
    start(
        shop,
        kept=f"{{{{ config(materialized='incremental') }}}} select _day, id, amount from {ORDERS} {new}",
        priced=daily() + f"select o._day, id * rate as x from {ORDERS} o, {{{{ source('raw', 'rates') }}}}",
    )
    deliver(shop, 1, (1, 5, "a"), (2, 6, "other"))
    shop.deliver(2, (2, "b"), name="rates", header="rate,note")
    assert built(shop.run(1, 2)) == {"orders", "rates"}
    deliver(shop, 1, (1, 8, "a"), (2, 6, "other"))
    assert built(shop.run(1)) == {"orders", "kept"}
    assert shop.column("select amount from marts.kept") == [6, 7, 8]
    assert_as_if_rebuilt(shop)


def test_a_reader_is_not_taken_to_have_seen_a_column_that_came_after_it(shop):
    shop.source()
    shop.model("marts.star", daily() + f"select * from {ORDERS}")
    shop.deliver(1, (1, 5))
    shop.run(1)
    shop.source(columns=COLUMNS)
    shop.run(1)
    deliver(shop, 1, (1, 5, "a"))
    shop.run(1)
    assert shop.column("select note from marts.star") == ["a"]


@pytest.mark.slow
def test_a_model_with_a_hook_or_a_clock_is_built(shop):
    start(
        shop,
        hooked=f"{{{{ config(post_hook='select 1') }}}} select id from {ORDERS}",
        timed=f"select id, current_date as today from {ORDERS}",
    )
    deliver(shop, 1, (1, 5, "a"), (2, 6, "other"))
    assert built(shop.run(1)) == {"orders", "hooked", "timed"}


@pytest.fixture
def reused(shop):
    start(shop, ids=daily() + f"select _day, id from {ORDERS}")
    deliver(shop, 1, (1, 5, "a"), (2, 6, "other"))
    assert "reused" in shop.cli("run", "shop", "--date", day(1)).output
    return shop


def test_lost_files_are_not_reused(reused):
    for file in reused.root.glob("**/marts/ids/data/*/_day=2024-01-01/*.parquet"):
        file.unlink()
    deliver(reused, 1, (1, 5, "a"), (2, 6, "again"))
    assert built(reused.run(1)) == {"orders", "ids"}
    assert reused.column("select id from marts.ids") == [1, 2, 3]


def test_why_follows_reused_files_to_the_corrected_delivery(reused):
    why = reused.project.why("marts.ids", "id = 2")
    (row_id,) = reused.column("select _row_id from raw.orders where note = 'other'")
    assert str(row_id) in repr(why) and why.exact
    assert reused.project.lineage("marts.ids.id").edges


def test_reused_files_outlast_the_release_that_wrote_them(reused):
    tables = reused.tables()
    reused.project.maintain(retention="0d")
    assert reused.tables() == tables and reused.project.verify().is_whole


def test_forgetting_reaches_both_versions_that_share_a_file(reused):
    reused.project.forget("raw.orders", "id = 2", reason="asked")
    assert reused.column("select id from marts.ids") == [1, 3]
    reused.project.rollback(1)
    assert reused.column("select id from marts.ids") == [1, 3]


def test_a_repair_reuses_the_readers_that_it_does_not_change(reused):
    deliver(reused, 1, (1, 8, "a"), (2, 6, "other"))
    reused.project.repair("raw.orders", day(1))
    (release, *_) = reused.project.releases()
    assert {change.table: change.reused for change in release.tables} == {"raw.orders": 0, "marts.ids": 1}
