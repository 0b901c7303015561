"""Checks learned from a table's own history."""

import random
import tarfile
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from headwater.checks.learned import statistics
from headwater.checks.learned.profiling import profile_days
from headwater.project.errors import ProjectError
from headwater.project.settings import load_settings
from tests.library.ingest.test_outside_data import JHU
from tests.library.workspace import at_most, day, errors, statuses

COLUMNS = {"miles": "double", "fare": "double", "zip": "text", "city": "text", "at": "timestamp"}
CITIES = ["Zürich", "Málaga", "Oslo", "Lyon"]


def trips(n, seed=0):
    """Day n's rows: half as many at weekends, and a few more each day."""
    rng = random.Random(n + 100 * seed)
    return [
        {
            "miles": round(rng.lognormvariate(1, 0.5), 2),
            "fare": round(rng.gauss(50, 8), 2),
            "zip": f"{rng.randrange(1000, 30000, 97):05}",
            "city": rng.choice(CITIES),
            "at": datetime(2024, 1, n, 8) + timedelta(minutes=rng.randrange(600)),
        }
        for _ in range((300 if day(n).weekday() > 4 else 600) + 3 * n)
    ]


def deliver(shop, n, rows):
    shop.deliver(n, *(row.values() for row in rows), header=",".join(COLUMNS))


def changed(column, change, every=1):
    return lambda rows: [
        row | {column: change(row[column])} if n % every == 0 else row for n, row in enumerate(rows)
    ]


KILOMETRES = changed("miles", lambda miles: round(miles * 1.609344, 2))


@pytest.fixture
def learned(shop):
    shop.source(columns=COLUMNS)
    for n in range(1, 29):
        deliver(shop, n, trips(n))
    return shop


def test_each_kind_of_fault_is_held_and_named_and_spoils_no_baseline(learned):
    faults = {
        10: (KILOMETRES, "scale", "miles is about 1.6"),
        11: (
            changed("zip", lambda code: code.lstrip("0")),
            "format",
            "of width 4, where '99999' is usual, as when leading zeros are lost",
        ),
        12: (changed("fare", lambda _: "", 5), "nulls", "fare is null in 20% of rows"),
        13: (changed("fare", lambda _: 0, 3), "default", "fare is 0 in 33% of rows"),
        15: (lambda rows: rows[: len(rows) * 7 // 10], "volume", "expected on a Monday"),
        16: (lambda rows: rows * 2, "volume", "a delivery is doubled"),
        18: (
            lambda _: changed("at", lambda at: at + timedelta(1))(trips(17)),
            "repeat",
            "100% of rows repeat the values of 2024-01-17",
        ),
        19: (
            lambda rows: [row | {"miles": row["fare"], "fare": row["miles"]} for row in rows],
            "swap",
            "miles and fare look swapped",
        ),
        22: (
            changed("city", lambda city: city.replace("Oslo", "OSLO")),
            "categories",
            "lost 'Oslo' and gained 'OSLO'",
        ),
        23: (changed("city", lambda city: city.encode().decode("cp1252")), "garbled", "city is garbled"),
        24: (changed("at", lambda at: at + timedelta(hours=5)), "shift", "hours later than usual"),
        25: (changed("fare", lambda fare: fare + 273), "scale", "fare"),
    }
    for n, (fault, _, _) in faults.items():
        deliver(learned, n, fault(trips(n)))
    result = learned.run(1, 28)
    assert statuses(result) == "".join("h" if n in faults else "p" for n in range(1, 29))
    for finding, (_, check, message) in zip(errors(result), faults.values(), strict=True):
        assert (finding.check.name, message in finding.message) == (check, True), finding.message
    assert not any(outcome.findings for outcome in result.days if outcome.status == "published")


def test_with_too_little_history_it_says_so_and_does_not_guess(learned):
    deliver(learned, 5, KILOMETRES(trips(5)))
    done = learned.cli("run", "shop", "--from", day(1), "--to", day(5))
    assert (done.exit_code, "Learned checks have 5 of the 7 days that they need" in done.stdout) == (0, True)


@pytest.mark.parametrize("new_normal", [False, True])
def test_a_change_that_goes_on_after_one_approval_becomes_the_baseline(learned, new_normal):
    for n in range(15, 26):
        deliver(learned, n, KILOMETRES(trips(n)))
    deliver(learned, 18, changed("miles", lambda miles: miles * 1000)(trips(18)))
    assert statuses(learned.run(1, 16)).endswith("phh")
    assert statuses(learned.project.approve("shop", day(15), reason="metric", new_normal=new_normal)) == "pp"
    # Another change is held while the first is young, and so is a return to miles once it is the baseline.
    assert statuses(learned.run(17, 26)) == "phppppppph"


def test_an_approved_change_that_ends_is_left_out_of_the_baseline(learned):
    for n in (15, 16, 17, 21):
        deliver(learned, n, KILOMETRES(trips(n)))
    learned.run(1, 15)
    learned.project.approve("shop", day(15), reason="a trial")
    assert statuses(learned.run(16, 22)) == "ppppphp"


def test_a_published_day_is_not_judged_again_by_a_baseline_that_has_moved(learned):
    deliver(learned, 15, KILOMETRES(trips(15)))
    learned.run(15)
    learned.run(1, 14)
    assert statuses(learned.run(15, force=True)) == "p"


@pytest.mark.parametrize(
    ("setting", "outcome"),
    [
        (False, ("p", [])),
        ({"columns": {"miles": "off"}}, ("p", [])),
        ({"columns": {"fare": "off"}}, ("h", ["scale"])),
        ({"scale": "warn"}, ("p", ["scale"])),
        ({"columns": {"miles": {"scale": 2}}}, ("p", ["drift"])),
    ],
)
def test_settings(learned, setting, outcome):
    learned.source(columns=COLUMNS, learned=setting)
    deliver(learned, 12, KILOMETRES(trips(12)))
    last = learned.run(1, 12).days[-1]
    assert (last.status[0], [finding.check.name for finding in last.findings]) == outcome


def test_drift_warns_and_a_tightened_check_holds(learned):
    deliver(learned, 12, changed("fare", lambda fare: round(fare * 1.2, 2))(trips(12)))
    learned.source(columns=COLUMNS, learned={"columns": {"fare": {"scale": 0.4}}})
    assert statuses(learned.run(1, 12))[-1] == "h"
    learned.source(columns=COLUMNS)
    (finding,) = learned.run(12).days[0].findings
    assert not finding.holds
    assert all(
        word in finding.message for word in ("fare has drifted: PSI", "(act)", "KL", "Jensen-Shannon", "KS")
    )


@pytest.mark.slow
def test_new_code_that_fans_out_or_changes_a_unit_is_held_at_its_own_stage(learned):
    learned.job("trips", "raw_orders", "return raw_orders", independent_days=True)
    learned.model("marts.trips", "select miles from {{ source('clean', 'trips') }}")
    learned.run(1, 12)
    for n in range(13, 21):
        assert statuses(learned.run(n)) == "p"
    learned.job(
        "trips", "raw_orders", "return raw_orders.unionAll(raw_orders.limit(60))", independent_days=True
    )
    (finding,) = errors(learned.run(21))
    assert (finding.check.table, "as when a join fans out" in finding.message) == ("clean.trips", True)
    learned.job("trips", "raw_orders", "return raw_orders", independent_days=True)
    learned.model("marts.trips", "select miles * 1.609344 as miles from {{ source('clean', 'trips') }}")
    assert [str(finding) for finding in errors(learned.run(21))] == [
        "marts.trips 2024-01-21: miles is about 1.61x its usual level"
    ]


def test_the_row_model_sizes_a_backfill(learned, monkeypatch):
    learned.run(1, 14)
    monkeypatch.setattr("headwater.execute.batching.ROWS_PER_CHUNK", 4000)
    project, steps = learned.project, []
    project.progress = steps.append
    project.run("shop", day(15), day(26))
    estimates = [int(step.split("about ")[1].removesuffix(" rows").replace(",", "")) for step in steps[:-1]]
    assert (len(estimates), max(estimates) <= 4000) == (2, True)
    assert sum(estimates) == pytest.approx(sum(len(trips(n)) for n in range(15, 27)), rel=0.05)


def test_a_first_backfill_is_cut_by_the_size_of_its_files(learned, monkeypatch):
    monkeypatch.setattr("headwater.execute.batching.CELLS_PER_CHUNK", 15_000)
    project, steps = learned.project, []
    project.progress = steps.append
    project.run("shop", day(1), day(5))
    assert steps[:-1] == ["raw.orders, 2024-01-01 to 2024-01-03", "raw.orders, 2024-01-04 to 2024-01-05"]


def test_what_is_known_of_a_column_serves_only_the_same_values():
    def profiles(values, known, private=()):
        query = f"select unnest({values}) as a, unnest([date '{day(2)}', '{day(1)}', '{day(2)}']) as _day"
        found = profile_days(duckdb.connect(), lambda _: query, {day(1): 1, day(2): 2}, "UTC", private, known)
        return [profile.columns["a"] for profile in found]

    known = {}
    for values in ("['a', '', '']", "['a', null, null]", "[0, 0, 1]", "[null, 0, 1]", "[1, 0, 1]"):
        for private in ((), ["a"]):
            assert profiles(values, known, private) == profiles(values, {}, private)
    assert profiles("[1, 0, 0]", known)[1] is profiles("[0, 0, 1]", known)[1]


@pytest.mark.parametrize(
    ("setting", "fault", "found"),
    [
        ({}, KILOMETRES, [("raw.orders", "scale")]),
        ({}, changed("fare", lambda fare: round(fare * 1.2, 2)), [("raw.orders", "drift")]),
        (False, KILOMETRES, []),
        (False, lambda rows: rows * 2, []),
    ],
)
def test_a_change_is_reported_once_and_not_again_down_the_tables(learned, setting, fault, found):
    learned.source(columns=COLUMNS, learned=setting)
    learned.job(
        "trips",
        "raw_orders",
        "return raw_orders.withColumn('twice', raw_orders.fare * 2)",
        independent_days=True,
    )
    deliver(learned, 12, fault(trips(12)))
    assert [(f.check.table, f.check.name) for f in learned.run(1, 12).days[-1].findings] == found


def test_a_profile_is_stored_with_its_release(shop, monkeypatch):
    monkeypatch.setattr("headwater.checks.learned.profiling.SAMPLE_ROWS", 200)
    shop.source(columns=COLUMNS | {"zip": {"type": "text", "tags": ["pii"]}})
    rows = changed("fare", lambda _: "", 3)(trips(1))
    deliver(shop, 1, rows)
    shop.run(1)
    profile = shop.project.profile("raw.orders", day(1))
    fare, city, miles = (profile.columns[name] for name in ("fare", "city", "miles"))
    assert (profile.rows, fare.nulls, city.distinct, sum(miles.histogram)) == (603, 201, 4, 200)
    assert (sorted(city.names.values()), set(city.lengths), set(city.patterns)) == (
        sorted(CITIES),
        {4, 6},
        {"Aaaa", "Aaaaaa"},
    )
    assert np.frombuffer(miles.quantiles)[50] == pytest.approx(
        np.median([row["miles"] for row in rows]), rel=0.1
    )
    assert profile.columns["zip"].names == {}
    assert miles.total == pytest.approx(sum(row["miles"] for row in rows), rel=1e-12)


def test_a_source_that_is_later_than_its_contract_allows(shop):
    today = datetime.now(UTC).date()
    shop.source(fresh_within="1d")
    for back, is_late in ((3, True), (2, False)):
        shop.write(f"landing/orders/{today - timedelta(back)}.csv", "id,amount\n1,1\n")
        shop.project.run("shop", today - timedelta(back))
        assert (
            f"raw.orders is late: {today - timedelta(2)} was due by" in shop.cli("status").stdout
        ) == is_late


def test_the_statistics_agree_with_scipy():
    p, q = np.array([0.30, 0.50, 0.20]), np.array([0.25, 0.45, 0.30])
    assert round(statistics.psi(p, q), 4) == 0.0549
    assert statistics.psi(p, q) == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p))
    assert statistics.kl_divergence(q, p) == pytest.approx(stats.entropy(q, p))
    assert statistics.js_divergence(p, q) == pytest.approx(jensenshannon(p, q) ** 2)
    rng = np.random.default_rng(0)
    a, b = np.sort(rng.normal(0, 1, 4000).round(1)), np.sort(rng.normal(0.05, 1, 3000).round(1))
    theirs = stats.ks_2samp(a, b, method="asymp")
    assert statistics.ks_statistic(a, b) == pytest.approx(theirs.statistic)
    assert statistics.ks_p_value(theirs.statistic, len(a), len(b)) == pytest.approx(theirs.pvalue, rel=0.05)


@pytest.mark.slow
def test_jhu(shop, outside_data):
    """Someone reviews each held day in turn: a rename or a new layout is here to stay, and the rest are one-offs."""
    with tarfile.open(outside_data / "jhu/daily-reports.tar.xz") as archive:
        for member in filter(lambda found: found.name.endswith(".csv"), archive):
            shop.write(f"landing/{Path(member.name).name}", archive.extractfile(member).read())
    shop.write("sources/covid/reports.yml", JHU)
    reported, held = {}, set()
    for on in (date(2020, 1, 22) + timedelta(n) for n in range(75)):
        (outcome,) = shop.project.run("covid", on).days
        reported[f"{on:%m-%d}"] = {
            (f.check.name, f.check.column) for f in outcome.findings if f.check.name != "drift"
        }
        if outcome.status == "held":
            held.add(f"{on:%m-%d}")
            lasting = any(f.holds and f.check.name in ("categories", "volume") for f in outcome.findings)
            assert statuses(shop.project.approve("covid", on, reason="seen", new_normal=lasting)) == "p"

    def days_with(check, column):
        return [on for on, found in reported.items() if (check, column) in found]

    assert days_with("format", "fips") == ["03-22", "03-28", "04-02", "04-04"]  # 03-28 goes on to 03-30
    assert days_with("categories", "country_region") == ["03-10", "03-11", "03-22"]
    assert days_with("repeat", None) == ["03-12"]
    assert days_with("volume", None) == ["03-22", "03-31"]
    # The other held days are those on which US places were regrouped. Marks, line ends, date spellings and padding raise nothing.
    known = {
        "03-10",
        "03-11",
        "03-12",
        "03-22",
        "03-28",
        "03-29",
        "03-30",
        "03-31",
        "04-02",
        "04-04",
    }
    assert held - known == {"02-01", "03-02", "03-07"}
    assert all(any(column == "province_state" for _, column in reported[on]) for on in held - known)


@pytest.mark.slow
def test_a_range_holds_the_days_that_single_runs_do(new_workspace):
    together, singly = new_workspace(), new_workspace()
    for shop in (together, singly):
        shop.source(columns=COLUMNS)
        # Day 9 passes at first and fails a later stage, so it must not widen the baseline that day 11 meets.
        shop.job("trips", "raw_orders", "return raw_orders", independent_days=True)
        shop.suite("clean.trips", at_most("fare", 500))
        for n in range(1, 13):
            rows = changed("miles", lambda miles: round(miles * {9: 1.38, 11: 1.5}.get(n, 1), 2))(trips(n))  # noqa: B023
            deliver(shop, n, [rows[0] | {"fare": 999} if n == 9 else rows[0], *rows[1:]])
    assert (
        statuses(together.run(1, 12))
        == "".join(statuses(singly.run(n)) for n in range(1, 13))
        == "pppppppphphp"
    )


def test_a_source_names_the_segment_that_is_missing_though_it_has_one_row_a_day(shop):
    shop.source(columns={"store": "text", "sales": "double"})
    rng = random.Random(0)
    for n in range(1, 11):
        stores = [name for name in (*CITIES, *"ABCDEFGHIJKLMNOP") if (n, name) != (10, "Oslo")]
        shop.deliver(n, *((name, round(rng.gauss(900, 50), 2)) for name in stores), header="store,sales")
    assert [finding.message for finding in errors(shop.run(1, 10))] == [
        "there are no rows where store is 'Oslo', which had some on each of the last 9 days"
    ]


@pytest.mark.parametrize(
    ("written", "country"), [("NO", "NO"), ("US-NY", "US-NY"), ("Narnia", None), ("US-XX", None)]
)
def test_the_country_must_have_known_holidays(shop, written, country):
    shop.write("headwater.yml", f"country: {written}\n")
    if country:
        assert load_settings(shop.root).country == country
    else:
        with pytest.raises(ProjectError, match=f"'{written}' is not a country or region"):
            load_settings(shop.root)


def test_a_second_step_right_after_an_approved_one_is_held(learned):
    for n, factor in ((11, 100), (12, 100), (13, 100_000), (14, 10), (15, 100)):
        deliver(learned, n, changed("fare", lambda fare: round(fare * factor))(trips(n)))  # noqa: B023
    learned.run(1, 12)
    learned.project.approve("shop", day(11), reason="cents")
    assert statuses(learned.run(13, 15)) == "hhp"


@pytest.mark.slow
def test_new_code_is_held_for_what_would_only_warn_if_the_world_had_done_it(learned):
    def summary(where=""):
        config = "materialized='incremental', incremental_strategy='microbatch', event_time='_day'"
        learned.model(
            "marts.cities",
            f"{{{{ config({config}, batch_size='day', begin='2024-01-01') }}}}\n"
            f"select _day, city, avg(fare) as fare from {{{{ source('raw', 'orders') }}}} {where} group by all",
        )

    summary()
    learned.run(1, 12)
    summary("where city <> 'Oslo'")
    assert [finding.message for finding in errors(learned.run(13))] == [
        "city has lost 1 value, which it had on each of the last 12 days"
    ]
    summary("where city <> 'Paris'")
    assert statuses(learned.run(13)) == "p"
