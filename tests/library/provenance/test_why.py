"""`why` through real runs."""

import json

import pytest
from prov.model import ProvDerivation, ProvDocument, ProvInvalidation

from headwater.project.errors import UsageError
from tests.library.workspace import Workspace, at_most, daily, day

COLUMNS = {"id": "bigint", "store": "text", "amount": "bigint"}
ORDERS = "{{ source('raw', 'orders') }}"


def records(why, table=None):
    """'orders/02#3' is the third record of the orders of day 2."""
    named = (source for source in why.sources if table in (None, source.table))
    return sorted(f"{s.table[4:]}/{s.file.removesuffix('.csv')[-2:]}#{s.record}" for s in named)


def drops(why):
    return {drop.table: drop.by for drop in why.dropped}


def deliver(shop, n, *rows):
    shop.deliver(n, *rows, header="id,store,amount")


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("why") / "shop")
    shop.source(columns=COLUMNS, quarantine_up_to="50%")
    shop.source("stores", {"store": "text", "region": "text"}, load="snapshot")
    shop.suite("raw.orders", at_most("amount", 100))
    shop.job(
        "orders",
        "raw_orders",
        "return raw_orders.where('amount > 0').withColumn('cents', F.col('amount') * 100)",
    )
    shop.model(
        "staging.stg_stores", "select store, upper(region) as region from {{ source('raw', 'stores') }}"
    )
    shop.model(
        "marts.regions",
        daily(lookback_days=1)
        + """
        with days as (
            select _day, region, sum(cents) as revenue
            from {{ source('clean', 'orders').render() }} join {{ ref('stg_stores') }} using (store) group by all
        )
        select *, sum(revenue) over (partition by region order by _day rows 1 preceding) as two_days from days""",
    )
    shop.model(
        "marts.total",
        "select region, sum(revenue) as revenue, now() as built_at from {{ ref('regions') }} group by 1",
    )
    shop.deliver(1, "A,north", "B,south", name="stores", header="store,region")
    deliver(shop, 1, (1, "A", 5), (2, "B", 7))
    deliver(shop, 2, (3, "A", 1), (4, "A", 0), (5, "A", 500), (6, "Z", 2), (7, "A", 3))
    deliver(shop, 3, (8, "A", 900))
    shop.run(1)
    shop.run(2, 3)
    deliver(shop, 1, (2, "B", 7), (9, "B", 1), (1, "A", 6))
    shop.run(1)
    return shop


NORTH = f"_day = '{day(2)}' and region = 'NORTH'"


@pytest.mark.slow
def test_a_cell_reaches_its_records_through_dbt_a_view_and_spark(sales):
    why = sales.project.why("marts.regions", NORTH, column="revenue")
    assert (records(why), why.exact) == (["orders/02#1", "orders/02#5", "stores/01#1"], True)
    assert {source.table: source.columns for source in why.sources} == {
        "raw.orders": ("amount",),
        "raw.stores": (),
    }
    steps = {step.table: step for step in why.steps}
    assert list(steps) == ["marts.regions", "clean.orders", "raw.orders", "staging.stg_stores", "raw.stores"]
    assert steps["marts.regions"].expressions == ("revenue = sum(cents)",)
    assert "amount * 100" in steps["clean.orders"].expressions[0]
    assert [row["cents"] for row in steps["clean.orders"].values] == [100, 300]


def test_a_window_reaches_the_file_that_each_release_had(sales):
    now, before = (sales.project.why("marts.regions", NORTH, column="two_days", as_of=n) for n in (3, 2))
    assert records(now, "raw.orders") == ["orders/01#3", "orders/02#1", "orders/02#5"]
    assert records(before, "raw.orders") == ["orders/01#1", "orders/02#1", "orders/02#5"]
    assert now.sources[0].sha256 != before.sources[0].sha256


def test_a_column_that_differs_on_each_run_makes_it_a_superset_that_says_so(sales):
    why = sales.project.why("marts.total", "region = 'SOUTH'", column="revenue")
    assert records(why, "raw.orders") == ["orders/01#1", "orders/01#2"]
    assert why.steps[0].superset.startswith("built_at came out differently")


def test_a_view_and_a_source_can_be_asked_too(sales):
    assert records(sales.project.why("staging.stg_stores", "region = 'SOUTH'")) == ["stores/01#2"]
    assert records(sales.project.why("raw.orders", "id = 9")) == ["orders/01#2"]


@pytest.mark.slow
def test_a_large_answer_is_counted_and_paged(sales):
    whole = sales.project.why("marts.total", "true", limit=None)
    pages = [sales.project.why("marts.total", "true", offset=n, limit=2) for n in range(0, 8, 2)]
    assert {page.records for page in pages} == {7}
    assert tuple(source for page in pages for source in page.sources) == whole.sources
    assert (
        "2 of 7 are listed. For the next, add --offset 2"
        in sales.cli("why", "marts.total", "--where", "true", "--limit", 2).stdout
    )


def test_forward_gives_what_a_record_fed(sales):
    why = sales.project.why("raw.orders", "_file like '%01-01.csv' and _record = 3", forward=True)
    assert {step.table: step.rows for step in why.steps} == {
        "raw.orders": 1,
        "clean.orders": 1,
        "marts.regions": 2,
        "marts.total": 1,
    }
    assert why.dropped == ()


@pytest.mark.parametrize(
    ("order", "table", "by"),
    [
        (4, "clean.orders", "amount > 0"),
        (5, "raw.orders", "its gate, which moved it to quarantine.raw_orders"),
        (6, "marts.regions", "JOIN staging.stg_stores USING (store)"),
        (8, "raw.orders", f"the gate that holds {day(3)}"),
    ],
)
def test_forward_names_the_filter_gate_or_join_that_dropped_it(sales, order, table, by):
    why = sales.project.why("raw.orders", f"id = {order}", forward=True)
    assert (list(drops(why)), why.records) == ([table], 1)
    assert by in drops(why)[table]


def test_json_and_prov(sales):
    asked = ("why", "marts.regions", "--where", NORTH, "--column", "revenue")
    first = json.loads(sales.cli(*asked, "--json").stdout)["sources"][0]
    assert (
        first.items()
        >= {
            "table": "raw.orders",
            "file": f"landing/orders/{day(2)}.csv",
            "record": 1,
            "columns": ["amount"],
        }.items()
    )
    document = ProvDocument.deserialize(content=sales.cli(*asked, "--prov").stdout)
    assert len(list(document.get_records(ProvDerivation))) == 4 + 3  # between steps, and from records
    dropped = sales.cli("why", "raw.orders", "--forward", "--where", "id = 6", "--prov").stdout
    assert len(list(ProvDocument.deserialize(content=dropped).get_records(ProvInvalidation))) == 1


@pytest.mark.parametrize(
    ("table", "where", "column", "message"),
    [
        ("marts.region", "true", None, "Did you mean 'marts.regions'"),
        ("marts.regions", "true", "revnue", "Did you mean 'revenue'"),
        ("marts.regions", "regio = 1", None, "regio"),
        ("marts.regions", "region = 'WEST'", None, "No row"),
        ("marts.regions", "true; select 1", None, "one condition"),
        ("marts.regions", "true) union (select 1", None, "one condition"),
        ("marts.regions", "exists (from read_text('headwater.yml'))", None, "does not work"),
    ],
)
def test_a_bad_question_is_told_why(sales, table, where, column, message):
    with pytest.raises(UsageError, match=message):
        sales.project.why(table, where, column=column)


def test_a_job_with_the_helper_is_exact_and_one_without_says_superset(shop):
    shop.source(columns=COLUMNS)
    total = "raw_orders.groupBy('store').agg(F.sum('amount').alias('amount')"
    shop.job(
        "exact",
        "raw_orders",
        f"from headwater.spark import collect_ids\nreturn {total}, collect_ids(raw_orders))",
    )
    shop.job("loose", "raw_orders", f"return {total}, F.max('_row_id').alias('_row_id'))")
    shop.job("blank", "raw_orders", "return raw_orders.withColumn('_row_id', F.lit(None).cast('bigint'))")
    shop.job("after", "clean_blank", "return clean_blank")
    shop.job("again", "clean_exact", "return clean_exact.where('amount > 5')")
    deliver(shop, 1, (1, "A", 5), (2, "B", 7), (3, "A", 1))
    shop.run(1)
    exact, loose = (shop.project.why(f"clean.{name}", "store = 'A'") for name in ("again", "loose"))
    assert (records(exact), exact.exact) == (["orders/01#1", "orders/01#3"], True)
    assert (len(records(loose)), loose.exact) == (3, False)
    assert shop.project.why("clean.after", "id = 1").records == 3
    fed = shop.project.why("raw.orders", "id = 2", forward=True).steps
    assert {step.table: step.rows for step in fed if not step.superset} == {
        "raw.orders": 1,
        "clean.exact": 1,
        "clean.again": 1,
    }


@pytest.mark.slow
def test_cumulative_tables_lead_to_the_day_that_wrote_the_row(shop):
    shop.source(columns=COLUMNS, load="merge", key=["id"])
    shop.model(
        "marts.first_seen",
        "{{ config(materialized='incremental') }}"
        f"select id, amount from {ORDERS} {{% if is_incremental() %}} where id > (select max(id) from {{{{ this }}}}) {{% endif %}}",
    )
    shop.write(
        "dbt_project/snapshots/changes.sql",
        "{% snapshot changes %}{{ config(schema='marts', unique_key='id', strategy='check', check_cols='all') }}"
        f"select id, amount from {ORDERS} {{% endsnapshot %}}",
    )
    for n, rows in enumerate(([(1, "A", 5)], [(2, "A", 6), (1, "A", 7)], [(3, "A", 8)]), 1):
        deliver(shop, n, *rows)
    shop.run(1, 3)
    for table, where, expected in (
        ("raw.orders", "id = 1", "02#2"),
        ("marts.first_seen", "id = 1", "01#1"),
        ("marts.first_seen", "id = 2", "02#1"),
        ("marts.changes", "amount = 5", "01#1"),
        ("marts.changes", "amount = 7", "02#2"),
    ):
        why = shop.project.why(table, where)
        assert (records(why), why.exact) == ([f"orders/{expected}"], True), (table, where)
    first = shop.project.why("raw.orders", "amount = 5", forward=True)
    assert drops(first)["raw.orders"] == f"its version of {day(2)}, which replaced it"
    assert {"marts.first_seen", "marts.changes"} <= {step.table for step in first.steps}


@pytest.mark.slow
def test_it_works_after_expiry_and_rollback_and_is_honest_about_sql_that_is_not_kept(shop):
    shop.source(columns=COLUMNS)
    shop.model("marts.big", daily() + f"select _day, id from {ORDERS} where amount > 5")
    shop.model("marts.hidden", f"select id from {ORDERS} where amount > {{{{ env_var('LEAST', 5) }}}}")
    for n in (1, 2, 3):
        deliver(shop, n, (n, "A", 5), (10 + n, "B", 7))
        shop.run(n)
    shop.project.rollback(2)
    shop.project.maintain(retention="0")
    big, hidden = (shop.project.why(f"marts.{name}", "id = 11") for name in ("big", "hidden"))
    assert (records(big), big.exact) == (["orders/01#2"], True)
    assert (hidden.records, hidden.steps[0].superset) == (
        4,
        "its SQL is not kept, since it may hold data or secrets",
    )


PYTHON_MODEL = """
from headwater.tracking import track

def model(dbt, session):
    df = {}(dbt.ref("stg_orders"))
    df = df[df["store"] != "Z"]
    df["cents"] = df["amount"] * 100
    df["filled"] = df["amount"].fillna(df["amount"].max())
    return df
"""


@pytest.mark.slow
def test_it_passes_through_a_tracked_python_model(shop):
    shop.source(columns=COLUMNS)
    shop.model("staging.stg_orders", f"select id, store, amount from {ORDERS}")
    shop.write("dbt_project/models/marts/tracked.py", PYTHON_MODEL.format("track"))
    shop.write("dbt_project/models/marts/plain.py", PYTHON_MODEL.format("(lambda rows: rows.df())"))
    deliver(shop, 1, (1, "A", 5), (2, "Z", 7), (3, "B", ""), (4, "B", 9))
    assert shop.run(1).settled
    shop.project.maintain(retention="0")
    cents = shop.project.why("marts.tracked", "id = 4", column="cents")
    assert (records(cents), cents.exact, cents.sources[0].columns) == (["orders/01#4"], True, ("amount",))
    assert any("cents" in expression for expression in cents.steps[0].expressions)
    assert records(shop.project.why("marts.tracked", "id = 3", column="filled")) == [
        f"orders/01#{n}" for n in (1, 3, 4)
    ]
    assert list(drops(shop.project.why("raw.orders", "id = 2", forward=True))) == ["marts.tracked"]
    plain = shop.project.why("marts.plain", "id = 4")
    assert (plain.records, "no tracked frame" in plain.steps[0].superset) == (4, True)


@pytest.mark.slow
def test_models_that_do_not_give_the_same_again_never_lose_a_record(shop):
    shop.source(columns=COLUMNS, load="merge", key=["id"])
    shop.model(
        "marts.recent",
        f"select store, avg(amount) as mean from {ORDERS} where id > 1 or random() < 2 group by 1",
    )
    shop.model("marts.guarded", f"select id from {ORDERS} where store::int > 0 and id = 2")
    merging = "materialized='incremental', incremental_strategy='merge', unique_key='id', merge_update_columns=['amount']"
    shop.model("marts.merged", f"{{{{ config({merging}) }}}} select id, store, amount from {ORDERS}")
    deliver(shop, 1, (1, "A", 5), (2, "7", 1))
    deliver(shop, 2, (1, "B", 7))
    assert shop.run(1, 2).settled
    assert "chance" in shop.project.why("marts.recent", "store = 'B'").steps[0].superset
    assert "orders/01#1" in records(shop.project.why("marts.merged", "id = 1", column="store"))
    assert "marts.guarded" in drops(shop.project.why("raw.orders", "store = 'B'", forward=True))
