"""`diagnose` names the column, the first day and the kind of a planted fault."""

import json
import random
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.cli.diagnose_report import diagnosis_lines
from headwater.project.errors import UsageError
from tests.library.workspace import Workspace, daily, day, statuses

GOOD_DAYS = 16
SYMPTOM = "marts.revenue.revenue"
COLUMNS = {"store": "text", "amount": "double", "email": {"type": "text", "tags": ["pii"]}, "note": "text"}


def deliver(shop, n, change=lambda row: row):
    chance = random.Random(n)
    rows = (
        {
            "store": (store := chance.choice("ABCDE")),
            "amount": round(chance.gauss(50, 10), 2),
            "email": f"{store}@x",
            "note": "ok",
        }
        for _ in range(400 if day(n).weekday() < 5 else 250)
    )
    shop.deliver(n, *(row.values() for row in map(change, rows) if row), header=",".join(COLUMNS))


def job(shop, net="F.col('amount') * 0.8", more=""):
    shop.job("net", "raw_orders", f"return raw_orders.withColumn('net', {net}){more}", independent_days=True)


def rates(shop, n, *values):
    shop.deliver(n, *zip("ABCDE", values, strict=True), name="stores", header="store,rate")


def view(shop, rate="rate"):
    shop.model("staging.stores", f"select store, {rate} as rate from {{{{ source('raw', 'stores') }}}}")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("history") / "shop")
    shop.source(columns=COLUMNS)
    shop.source("stores", {"store": "text", "rate": "double"}, load="snapshot")
    rates(shop, 1, 1, 1.1, 1.2, 1, 1)
    job(shop)
    view(shop)
    shop.model(
        "marts.revenue",
        daily(independent_days=True) + "select _day, store, sum(net * rate) as revenue "
        "from {{ source('clean', 'net') }} left join {{ ref('stores') }} using (store) group by all",
    )
    shop.model(
        "marts.week",
        daily(lookback_days=3)
        + "select max(_day) as _day, sum(revenue) as revenue from {{ ref('revenue').render() }}",
    )
    shop.model("marts.total", "select store, sum(revenue) as revenue from {{ ref('revenue') }} group by all")
    for n in range(1, 25):
        deliver(shop, n)
    assert shop.run(1, GOOD_DAYS).settled
    return shop


@pytest.fixture
def shop(history, tmp_path):
    shop = Workspace(tmp_path / "shop")
    shop.become_copy_of(history)
    return shop


def publish(shop, first, last=None):
    assert shop.run(first, last).settled or shop.approve(first, last).settled


def top(shop, n, target=SYMPTOM, **options):
    causes = shop.project.diagnose(target, day(n), **options).causes
    return causes and (causes[0].table, causes[0].column, causes[0].since.day, causes[0].kind)


@pytest.mark.slow
def test_a_unit_in_one_store_beside_a_harmless_edit(shop):
    job(shop, "0.8 * F.col('amount')  # net of tax\n", ".withColumn('one', F.lit(1))")
    for n in (17, 18, 19):
        deliver(shop, n, lambda row: {**row, "amount": row["amount"] * (100 if row["store"] == "C" else 1)})
    publish(shop, 17, 19)
    cause = json.loads(shop.cli("diagnose", SYMPTOM, "--date", day(19), "--json").stdout)["causes"][0]
    assert [cause[key] for key in ("table", "column", "since", "kind")] == [
        "raw.orders",
        "amount",
        "2024-01-17",
        "data",
    ]
    assert 15 < cause["after"] / cause["before"] < 27
    assert (cause["segment"]["column"], cause["segment"]["value"]) == ("store", "C")
    assert cause["deliveries"] == ["landing/orders/2024-01-17.csv"]
    examples = re.fullmatch(r"records ([\d, ]+) of 2024-01-17.csv", cause["examples"])[1].split(", ")
    lines = (shop.root / cause["deliveries"][0]).read_text().splitlines()
    assert [lines[int(number)][0] for number in examples] == ["C"] * 5
    assert [step["column"] for step in cause["path"]] == ["amount", "net", "revenue"]
    assert top(shop, 19, "marts.total") == ("raw.orders", "amount", 17, "data")
    assert "@x" not in shop.cli("diagnose", SYMPTOM, "--date", day(19), "--json").stdout

    for n in (17, 18, 19):
        deliver(shop, n)
    assert shop.project.repair("raw.orders", day(17), day(19)).result.settled
    assert not any(cause.kind == "data" for cause in shop.project.diagnose(SYMPTOM, day(19)).causes)
    assert top(shop, 19, release=len(shop.project.releases()) - 1) == ("raw.orders", "amount", 17, "data")


@pytest.mark.slow
def test_a_fault_that_has_ended_lingers_in_a_window(shop):
    deliver(shop, 17, lambda row: row["store"] in "DE" and row)
    publish(shop, 17, 22)
    assert top(shop, 19, "marts.week.revenue") == ("raw.orders", None, 17, "data")
    assert "by ada: checked" in shop.cli("diagnose", "marts.week", "--date", day(19)).stdout
    assert not top(shop, 22, "marts.week.revenue")
    assert not top(shop, 19)


@pytest.mark.slow
def test_an_edit_to_a_job_is_held_with_its_diff(shop):
    job(shop, "F.col('amount') * 8")
    done = shop.cli("run", "shop", "--from", day(17), "--to", day(18))
    assert "Likely cause: clean.net.net, since 2024-01-17 (code): the mean went from" in done.stdout
    assert top(shop, 18) == ("clean.net", "net", 17, "code")
    text = shop.cli("diagnose", SYMPTOM, "--date", day(18)).stdout
    assert "-    return raw_orders.withColumn('net', F.col('amount') * 0.8)" in text
    assert "+    return raw_orders.withColumn('net', F.col('amount') * 8)" in text
    held = json.loads(shop.cli("status", "--json").stdout)["pipelines"][0]["held"]
    assert held[1]["cause"]["since"] == "2024-01-17"


def test_an_edit_to_a_view(shop):
    view(shop, "rate * 3")
    publish(shop, 17, 18)
    assert top(shop, 18) == ("staging.stores", "rate", 17, "code")


def test_a_bad_snapshot(shop):
    rates(shop, 18, 1, 1.1, 12, 1, 1)
    publish(shop, 17, 19)
    assert top(shop, 19) == ("raw.stores", "rate", 18, "data")
    assert not top(shop, 17)

    sure = shop.project.diagnose(SYMPTOM, day(19))
    unsure = replace(sure, causes=[replace(sure.causes[0], convincing=False)])
    assert ["ordinary variation" in "".join(diagnosis_lines(each)) for each in (sure, unsure)] == [
        False,
        True,
    ]


@pytest.mark.slow
def test_an_edit_that_was_backfilled_over_all_days(shop):
    job(shop, "F.col('amount') * 2")
    publish(shop, 1, GOOD_DAYS)
    assert top(shop, 15) == ("clean.net", "net", 1, "code")


def test_a_step_that_could_not_be_built(shop):
    shop.deliver(17, "A,x,ok", header="store,email,note")
    assert statuses(shop.run(17)) == "h"
    assert top(shop, 17) == ("raw.orders", "amount", 17, "data")
    job(shop, "F.col('no_such_column')")
    assert statuses(shop.run(18)) == "h"
    assert top(shop, 18) == ("clean.net", None, 18, "code")


def times(factor, **where):
    def change(row):
        is_hit = all(row[name] == value for name, value in where.items())
        return {**row, "amount": round(row["amount"] * factor, 2)} if is_hit else row

    return change


@pytest.mark.slow
def test_a_held_day_is_not_blamed_on_an_approved_day_or_a_rejection(shop):
    deliver(shop, 17, lambda row: row["store"] in "DE" and row)
    publish(shop, 17)
    deliver(shop, 18, times(1.609))
    (held,) = shop.run(18).days
    assert top(shop, 18) == top(shop, 18, "marts.week") == ("raw.orders", "amount", 18, "data")
    assert (shop.project.cause(held).column, shop.project.cause(held).since) == ("amount", day(18))
    shop.project.reject("shop", day(18), reason="kilometres", user="ada")
    causes = shop.project.diagnose("raw.orders", day(18)).causes
    assert (causes[0].column, causes[0].since) == ("amount", day(18))
    assert "rejected" not in repr(causes)


@pytest.mark.slow
def test_a_typo_in_a_model_is_the_cause_of_its_hold_whatever_came_before(shop):
    deliver(shop, 17, times(3))
    publish(shop, 17)
    path = shop.root / "dbt_project/models/marts/revenue.sql"
    path.write_text(path.read_text().replace("net * rate", "nett * rate"))
    (held,) = shop.run(18).days
    for target in (SYMPTOM, "marts.revenue", "marts.week.revenue", "raw.orders.note"):
        table, _, since, kind = top(shop, 18, target)
        assert (table, since, kind) == ("marts.revenue", 18, "code"), target
    assert shop.project.cause(held).table == "marts.revenue"


@pytest.mark.slow
def test_impact_is_of_the_version_that_has_the_fault(shop):
    def impact(n, **options):
        found = shop.project.impact("raw.orders.amount", day(n), **options)
        return found.releases, found.held, found.mended_in, len(found.tables) > 1

    deliver(shop, 15, times(100))
    assert statuses(shop.run(15)) == "h"
    assert impact(15) == ((), (day(15),), None, False)
    assert "has reached nothing" in shop.cli("impact", "raw.orders", "--date", day(15)).stdout
    assert impact(15, release=1) == ((1,), (), None, True)
    assert shop.approve(15).settled
    assert impact(15) == ((2,), (), None, True)
    publish(shop, 17)
    deliver(shop, 15)
    assert shop.project.repair("raw.orders", day(15)).result.settled
    assert impact(15) == ((2, 3), (), 4, True)
    assert "until release 4 replaced it" in shop.cli("impact", "raw.orders", "--date", day(15)).stdout


def test_it_says_when_there_is_too_little_history(history):
    said = history.cli("diagnose", SYMPTOM, "--date", day(1)).stdout
    assert "Too little history" in said and "Nothing changed" not in said


def test_it_says_when_nothing_changed(shop):
    job(shop, "F.col('amount') * 0.8  # net of tax\n", ".withColumn('one', F.lit(1))")
    deliver(shop, 17, lambda row: {**row, "note": "unrelated"})
    publish(shop, 17)
    assert "Nothing changed" in shop.cli("diagnose", SYMPTOM, "--date", day(17)).stdout


@pytest.mark.parametrize(
    ("target", "n", "message"),
    [
        ("marts.revenue.revenu", 3, "Did you mean 'revenue'"),
        ("marts.revenu", 3, "Did you mean 'marts.revenue'"),
        (SYMPTOM, 30, "neither published nor held for 2024-01-30. It has 2024-01-01 to 2024-01-16"),
    ],
)
def test_mistakes(history, target, n, message):
    with pytest.raises(UsageError, match=message):
        history.project.diagnose(target, day(n))


@pytest.mark.slow
def test_a_merge_source(new_workspace):
    shop = new_workspace()
    shop.source(load="merge", key=["id"])
    shop.job("copy", "raw_orders", "return raw_orders")

    def deliver_changes(n, factor=1):
        chance = random.Random(n)
        shop.deliver(n, *((i, chance.randint(40, 60) * factor) for i in chance.sample(range(900), 100)))

    for n in range(1, 13):
        deliver_changes(n, 100 if n == 11 else 1)
    publish(shop, 1, 12)
    assert not top(shop, 10, "clean.copy.amount")
    assert top(shop, 12, "clean.copy.amount") == ("raw.orders", "amount", 11, "data")
    deliver_changes(11)
    repair = shop.project.repair("raw.orders", day(11))
    assert repair.plan[0].days == (day(11), day(12))
    assert shop.column("select max(amount) from clean.copy") == [60]


CELLS = st.sampled_from(["", "0", "1", "-7", "1e308", "-1e308", "nan", "inf"])


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning:headwater.diagnose")
@settings(max_examples=6)
@given(days=st.lists(st.none() | st.lists(CELLS, max_size=12), min_size=2, max_size=16))
def test_empty_days_nulls_and_extremes_break_nothing(new_workspace, days):
    shop = new_workspace()
    shop.source(columns={"x": "double", "t": "text"}, allow_empty=True, optional=True, learned="off")
    for n, cells in enumerate(days, 1):
        if cells is not None:
            shop.deliver(n, *((cell, cell) for cell in cells), header="x,t")
    shop.run(1, len(days))
    for n in range(1, len(days) + 1):
        causes = json.loads(shop.cli("diagnose", "raw.orders", "--date", day(n), "--json").stdout)["causes"]
        assert all(cause["since"] <= str(day(n)) and 0 < cause["score"] <= 1 for cause in causes)


def test_a_pii_column_stays_unnamed_under_other_names(new_workspace):
    shop = new_workspace()
    shop.source(columns=COLUMNS)
    shop.job(
        "people", "raw_orders", "return raw_orders.select('_day', 'store', F.upper('email').alias('contact'))"
    )
    shop.job("again", "clean_people", "return clean_people.withColumnRenamed('contact', 'who')")
    deliver(shop, 1)
    shop.run(1)
    columns = shop.project.profile("clean.again", day(1)).columns
    assert (len(columns["store"].names), columns["who"].distinct, columns["who"].names) == (5, 5, {})
