"""Inputs that other tools got silently wrong, and a real feed that changed as it went."""

import csv
import io
import tarfile
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
import yaml

from tests.library.workspace import day, errors, statuses

MOMENT = {"id": "bigint", "ts": "timestamp"}


@pytest.fixture
def case(shop, outside_data):
    """Delivers a case's files on successive days, under the contract that `new source` proposes for the first."""

    def run(name, **changes):
        files = sorted((outside_data / "input-cases" / name).iterdir())
        landed = [shop.write(f"landing/{day(n)}.csv", file.read_bytes()) for n, file in enumerate(files, 1)]
        shop.project.new_source("shop.orders", landed[0])
        contract = shop.root / "sources/shop/orders.yml"
        contract.write_text(yaml.safe_dump(yaml.safe_load(contract.read_text()) | changes))
        return shop.run(1, len(files))

    return run


@pytest.mark.parametrize(
    ("name", "changes", "query", "rows"),
    [
        ("zeros-reader", {}, "select zip", [("02134",), ("94110",)]),
        ("na-country", {}, "select country", [("NA",), ("ZA",), (None,)]),
        ("long-id", {}, "select sim", [("89014103211118510720",), ("89014103211118510721",)]),
        ("quoted-newline", {}, "select count(*), sum(amt)", [(2, 30)]),
        ("reordered", {}, "select sum(qty), sum(price)", [(6, 400)]),
        ("sampled-type", {}, "select count(version), any_value(typeof(version))", [(30_001, "VARCHAR")]),
        ("day-month", {}, "select d", [(date(2024, 6, 30),), (date(2024, 7, 1),)]),
        ("bom", {}, "select sku", [("A1",)]),
        ("late-row", {"load": "merge", "key": ["id"]}, "select count(*)", [(3,)]),
        ("late-row", {"day_from": None}, "select count(*)", [(3,)]),
        ("offset-dropped", {}, "select ts", [(datetime(2024, 5, 2, 3, 30, tzinfo=UTC),)]),
        ("format-null", {}, "select ts", [(datetime(2024, 5, 1, 9, 15, tzinfo=UTC),)]),
    ],
)
def test_read_rightly(shop, case, name, changes, query, rows):
    assert set(statuses(case(name, **changes))) == {"p"}
    assert shop.rows(f"{query} from raw.orders") == rows


@pytest.mark.parametrize(
    ("name", "changes", "outcome", "message"),
    [
        ("empty-passes", {}, "h", "has no rows"),
        (
            "null-passes",
            {"columns": {"id": "bigint", "status": {"type": "text", "required": True}}},
            "h",
            "in 2 of 2 rows, status is missing",
        ),
        ("duplicate-merge", {"load": "merge", "key": ["id"]}, "ph", "the key (id) is not unique"),
        ("renamed", {}, "ph", "(total -> total_amt)"),
        (
            "format-null",
            {"columns": {**MOMENT, "ts": {"type": "timestamp", "format": "%Y-%m-%dT%H:%M:%S%z"}}},
            "h",
            "does not match",
        ),
    ],
)
def test_held(case, name, changes, outcome, message):
    result = case(name, **changes)
    assert statuses(result) == outcome
    assert message in str(errors(result)[0])


JHU = """
path: landing/{date:%m-%d-%Y}.csv
columns:
  fips: {type: text, since: 2020-03-22}
  admin2: {type: text, since: 2020-03-22}
  province_state: {type: text, aliases: [Province/State]}
  country_region: {type: text, aliases: [Country/Region], required: true}
  last_update:
    type: timestamp
    required: true
    format: ["%m/%d/%Y %H:%M", "%m/%d/%y %H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S"]
  latitude: {type: double, aliases: [Lat], since: 2020-03-01}
  longitude: {type: double, aliases: [Long_], since: 2020-03-01}
  confirmed: bigint
  deaths: bigint
  recovered: bigint
  active: {type: bigint, since: 2020-03-22}
  combined_key: {type: text, since: 2020-03-22}
"""


@pytest.mark.slow
def test_all_75_jhu_files_load_under_one_contract(shop, outside_data):
    expected = []
    with tarfile.open(outside_data / "jhu/daily-reports.tar.xz") as archive:
        for member in filter(lambda found: found.name.endswith(".csv"), archive):
            content = archive.extractfile(member).read()
            file = shop.write(f"landing/{Path(member.name).name}", content)
            records = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
            confirmed = sum(int(record["Confirmed"] or 0) for record in records)
            expected.append((datetime.strptime(file.stem, "%m-%d-%Y").date(), len(records), confirmed))
    shop.write("sources/covid/reports.yml", JHU + "learned: off\n")
    result = shop.project.run("covid", "2020-01-22", "2020-04-05")
    assert (statuses(result), [f for outcome in result.days for f in outcome.findings]) == ("p" * 75, [])
    assert sorted(shop.rows("select _day, count(*), sum(confirmed) from raw.reports group by 1")) == sorted(
        expected
    )
    assert shop.rows("from raw.reports where last_update::date not between '2020-01-22' and _day + 1") == []
