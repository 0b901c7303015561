"""An erasure leaves the lake that would be there had the person never been in any file."""

import json

import pytest
from pyiceberg.catalog import load_catalog
from pyiceberg.table import StaticTable

from headwater.lake.drafts import Published
from headwater.lake.store import Lake
from headwater.project.errors import HeadwaterError, TransientError, UsageError
from tests.library.maintenance.forgetting import ANN, HEADER, MARKER, PEOPLE, WHERE, contents, kept, traces
from tests.library.workspace import at_most, daily, day, rebuilt, statuses


def deliver(shop, n, *rows, knows_ann=True):
    rows = [row for row in rows if knows_ann or MARKER not in str(row)]
    shop.deliver(n, *rows, header=HEADER)


def years_of_use(shop, knows_ann):
    shop.source(columns=PEOPLE, quarantine_up_to="60%")
    shop.suite("raw.orders", at_most("amount", 1000))
    shop.job(
        "loud",
        "raw_orders",
        "return raw_orders.withColumn('email', F.upper('email'))",
        independent_days=True,
        quarantine_up_to="90%",
    )
    shop.suite("clean.loud", at_most("amount", 100))
    loud = "{{ source('clean', 'loud') }}"
    shop.model(
        "staging.seen", f"{{{{ config(materialized='view', event_time='_day') }}}} select * from {loud}"
    )
    shop.model(
        "marts.rolling",
        daily(lookback_days=1)
        + "select max(_day) as _day, list(email order by email) as who from {{ ref('seen') }}",
    )
    shop.model(
        "marts.total",
        f"{{{{ config(materialized='table') }}}} select sum(amount) as amount, max(email) as last from {loud}",
    )
    shop.model(
        "marts.ever",
        f"{{{{ config(materialized='incremental') }}}} select distinct email from {loud}"
        "{% if is_incremental() %} where email not in (select email from {{ this }}) {% endif %}",
    )
    shop.suite("marts.total", at_most("amount", 300))
    often = [(n, ANN, 1) for n in range(10, 16)]  # enough to be named in a profile
    deliver(
        shop,
        1,
        (1, "bob@x", 5),
        *often,
        (2, "cy@x", 7),
        (3, "bob@x", 200),
        (4, ANN, 300),
        knows_ann=knows_ann,
    )
    deliver(
        shop,
        2,
        (5, "bob@x", 1),
        (5, "eve@x", 1),
        (6, ANN, 5000),
        (7, ANN, "many"),
        f"8,{ANN},1,extra",
        "9,dan@x",
        knows_ann=knows_ann,
    )
    deliver(shop, 3, (20, "dan@x", 2))
    deliver(shop, 4, (21, "bob@x", 3))
    assert statuses(shop.run(1)) == "p"
    shop.project.tag("first")
    deliver(
        shop,
        2,
        (5, "bob@x", 1),
        (5, "eve@x", 1),
        (5, "eve@x", 2),
        (6, ANN, 5000),
        (7, ANN, "many"),
        f"8,{ANN},1,extra",
        "9,dan@x",
        knows_ann=knows_ann,
    )
    assert statuses(shop.run(2, 4)) == "ppp"
    deliver(
        shop, 1, (1, "bob@x", 6), (2, "cy@x", 7), knows_ann=knows_ann
    )  # now only earlier releases have her on day 1
    assert statuses(shop.run(1)) == "p"
    deliver(shop, 5, *[(n, "cy@x", 99) for n in range(30, 34)], (35, ANN, 9), knows_ann=knows_ann)
    assert statuses(shop.run(5)) == "h"


@pytest.mark.slow
def test_no_byte_of_the_lake_has_the_person_and_every_release_is_as_if_they_never_were(new_workspace):
    shop, never = new_workspace(), new_workspace()
    years_of_use(shop, knows_ann=True)
    years_of_use(never, knows_ann=False)
    ids = shop.rows(f"select _row_id, id from raw.orders where email <> '{ANN}'")
    before = traces(shop)
    for place in (
        "deliveries/",
        "tables/raw/",
        "tables/quarantine/raw",
        "tables/quarantine/clean",
        "tables/marts/ever",
        "profiles",
    ):
        assert any(name.startswith(place) for name in before), place

    result = shop.project.forget("shop.orders", WHERE, reason=f"asked by {ANN.upper()}", user="ada")

    assert traces(shop) == set()
    assert (result.plan.records, result.plan.held_days, result.erasure.release) == (11, (day(5),), 4)
    assert [contents(shop, n) for n in kept(shop)] == [contents(never, n) for n in (1, 2, 3, 3)]
    assert shop.rows("select _row_id, id from raw.orders") == ids
    latest = shop.project.releases()[0]
    assert (latest.kind, latest.user, latest.reason) == ("erasure", "ada", "asked by ?")
    held = "select amount from marts.total"
    assert shop.project.sql(held, held=day(5)) == never.project.sql(held, held=day(5))
    assert_iceberg_agrees(shop)

    assert statuses(shop.run(1, 5)) == "uuuuh"
    assert statuses(shop.approve(5)) == statuses(never.approve(5)) == "p"
    assert statuses(shop.run(2, force=True)) == "p"
    assert contents(shop) == contents(never)
    shop.project.rollback("first")
    assert contents(shop) == contents(never, 1)
    assert traces(shop) == set()


def assert_iceberg_agrees(shop):
    settings = shop.project.settings
    if not str(settings.lake).startswith("/"):
        return
    lake, catalog = Lake(settings), load_catalog("headwater", type="sql", uri=settings.database)
    for release in kept(shop):
        rows = contents(shop, release)
        for name, head in Published(lake, release).heads.items():
            if head.view_sql is None:
                is_latest = release == kept(shop)[-1]
                table = (
                    catalog.load_table(name)
                    if is_latest
                    else StaticTable.from_metadata(head.metadata_location)
                )
                assert table.scan().to_arrow().num_rows == len(rows[name]), (name, release)


@pytest.fixture
def small(shop):
    shop.source(columns=PEOPLE)
    deliver(shop, 1, (1, "bob@x", 5), (2, ANN, 7))
    deliver(shop, 2, (3, "cy@x", 1))
    shop.run(1, 2)
    return shop


def test_the_command_shows_its_plan_and_erases_only_when_told(small, monkeypatch):
    forget = ("forget", "orders", "--where", WHERE)
    files = small.lake_files()
    dry = small.cli(*forget, "--dry-run")
    assert "raw.orders where email = ?: 1 record in 1 kept file" in dry.stdout
    unasked = small.cli(*forget)
    assert (unasked.exit_code, "Give --yes" in unasked.stderr) == (2, True)
    monkeypatch.setattr("headwater.cli.erasure.has_terminal", lambda: True)
    monkeypatch.setattr("click.confirm", lambda *_, **__: False)
    assert small.cli(*forget).exit_code == 1
    assert (small.lake_files(), small.project.erasures()) == (files, [])

    done = small.cli(*forget, "--yes", "--json", "--reason", "ticket 12")
    assert json.loads(done.stdout)["plan"]["files"] == [
        {
            "file": "landing/orders/2024-01-01.csv",
            "records": 1,
            "loose": 0,
            "unreadable": False,
            "still_there": True,
        }
    ]
    assert MARKER not in done.output + dry.output
    (listed,) = json.loads(small.cli("erasures", "--json").stdout)["erasures"]
    assert (listed["condition"], listed["reason"], listed["finished"]) == ("email = ?", "ticket 12", True)
    assert "ticket 12" in small.cli("erasures").stdout
    assert "There is nothing to erase" in small.cli(*forget).stdout


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("true", "names no column"),
        ("email is null or id = 2", "name nobody"),
        ("id = 2; drop table x", "one SQL condition"),
        ("id = 2) or (true", "one SQL condition"),
        ("id in (select 2)", "one SQL condition"),
        ("id = 2 union select 1", "one SQL condition"),
        ("", "one SQL condition"),
        ("id", "true or false"),
        ("emial = 'a'", "Did you mean 'email'"),
        ("id = 2 and _day = '2024-01-01'", "not whose it is"),
        ("count(id) > 0", "cannot be applied"),
        ("email = 2", "cannot be applied"),
    ],
)
def test_a_condition_that_names_nobody_is_refused(small, where, message):
    with pytest.raises(UsageError, match=message):
        small.project.forget("raw.orders", where)
    assert small.column("select id from raw.orders") == [1, 2, 3]


def test_it_waits_for_the_lake_and_discards_staged_work(small, monkeypatch):

    monkeypatch.setattr("headwater.maintenance.runs.SECONDS_TO_WAIT", 0)
    with small.project._context() as context:
        context.run_lock.lock_shared()
        with pytest.raises(TransientError, match="Runs are still at work"):
            small.project.forget("orders", WHERE)
    deliver(small, 3, (4, ANN, 1), (5, "dan@x", 1))
    staged = small.project.stage("shop", "ingest", day(3))
    assert small.project.forget("orders", WHERE).plan.unfinished_runs == 1
    assert statuses(small.run(3, resume=staged.run_id)) == "p"
    assert (small.column("select id from raw.orders"), traces(small)) == ([1, 3, 5], set())


def test_a_rolled_back_day_stays_held_and_comes_back_without_the_person(small):
    deliver(small, 3, (4, ANN, 1), (5, "dan@x", 1))
    small.run(3)
    small.project.rollback(1)
    small.project.forget("orders", WHERE)
    assert statuses(small.run(3)) == "h"
    assert statuses(small.approve(3)) == "p"
    assert (small.column("select id from raw.orders"), traces(small)) == ([1, 3, 5], set())


@pytest.mark.slow
def test_what_cannot_be_rebuilt_stops_it_unless_the_loss_is_accepted(small):
    def job(body):
        small.job("copy", "raw_orders", f"return raw_orders.select('_day', {body})")

    job("'email', 'amount'")
    small.run(1, 2)
    before = contents(small)
    for body, why in [
        ("'email'", "lose the values of amount"),
        ("'nothing'", "today's code fails"),
        (None, "nothing builds it"),
    ]:
        job(body) if body else (small.root / "spark_jobs/copy.py").unlink()
        with pytest.raises(
            HeadwaterError, match=f"(?s)Nothing was erased.*In release 2, clean.copy would.*{why}"
        ):
            small.project.forget("orders", WHERE)
        assert (contents(small), small.project.erasures()) == (before, [])
    result = small.project.forget("orders", WHERE, accept_loss=True)
    assert [loss.what for loss in result.plan.losses] == [
        "clean.copy would be emptied, because nothing builds it now"
    ]
    assert (small.column("select email from clean.copy"), traces(small)) == (["cy@x"], set())


def test_a_day_rebuilt_by_other_code_is_not_taken_for_unchanged(small):
    def job(factor):
        small.job("copy", "raw_orders", f"return raw_orders.withColumn('amount', F.col('amount') * {factor})")

    job(1)
    small.run(1, 2)
    job(10)
    plan = small.project.forget("orders", WHERE).plan
    assert [(t.table, t.days, t.other_code) for t in plan.tables] == [
        ("raw.orders", (day(1),), 0),
        ("clean.copy", (day(1),), 1),
    ]
    assert small.column("select amount from clean.copy") == [1, 50]
    job(1)
    assert rebuilt(small.run(1, 2)) == {"clean.copy": 1}
    assert small.column("select amount from clean.copy") == [1, 5]


@pytest.mark.slow
def test_findings_and_causes_stop_quoting_the_person(shop):
    def causes():
        return [body for (body,) in shop.in_catalog("select body from known") if '"evidence"' in body]

    shop.source(columns={"id": "bigint", "name": "text"})
    for n in range(1, 22):
        rows = [(1000 + (n * 7 + k) % 90, f"n{(n + k) % 40}") for k in range(200)]
        shop.deliver(n, *(rows if n < 21 else rows[:80] + [(7, MARKER)] * 120), header="id,name")
    assert statuses(shop.run(1, 21))[-2:] == "ph"
    assert statuses(shop.run(21)) == "h"  # the first attempt is now one that another has replaced
    assert MARKER in shop.cli("status").stdout
    assert causes() and {"outcomes", "profiles"} <= traces(shop)
    shop.project.forget("orders", "id = 7")
    assert causes() == []
    assert "name is '?' in 60% of rows" in shop.cli("status").stdout
    assert shop.cli("diagnose", "raw.orders", "--date", day(21)).exit_code == 0
    assert traces(shop) == set()


def test_copies_outside_the_lake_are_deleted_or_named(shop):
    shop.source(columns=PEOPLE, path="landing/{date}*.csv")
    shop.write(f"landing/2024-01-01 {ANN}.csv", f"{HEADER}\n1,{ANN},1\n")
    shop.run(1)
    (dev := shop.root / "dbt_project/dev.duckdb").write_text(ANN)
    result = shop.project.forget("orders", WHERE)
    assert (result.plan.deleted, dev.exists()) == (("dbt_project/dev.duckdb",), False)
    assert "the database has the identifier in the name of a delivered file" in result.elsewhere
