"""What `new source` proposes from all of a feed's files, and from only its first."""

import gzip
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
import yaml

from headwater.ingest import sampling
from headwater.project.errors import UsageError
from tests.library.ingest.test_formats import as_parquet, as_workbook
from tests.library.workspace import day, errors, statuses

CONTRACT = "sources/shop/orders.yml"


def scaffold(shop, *files, suffix="csv", days=None):
    """Land the files on successive days, and return the contract that is proposed when the first is named."""
    days = days or [day(1) + timedelta(n) for n in range(len(files))]
    landed = [shop.write(f"in/{on}.{suffix}", file) for on, file in zip(days, files, strict=True)]
    shop.project.new_source("shop.orders", landed[0])
    return yaml.safe_load(text_of(shop))


def text_of(shop):
    return (shop.root / CONTRACT).read_text()


def csv(*values, name="x"):
    return f"row,{name}\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values, 1))


def jsonl(*values):
    return "".join(json.dumps({"row": n, "x": value}) + "\n" for n, value in enumerate(values, 1))


def parquet(*values):
    return as_parquet(["row", "x"], list(enumerate(values, 1)))


def workbook(*values):
    return as_workbook([["row", "x"], *map(list, enumerate(values, 1))])


@pytest.mark.parametrize(
    ("suffix", "files", "column"),
    [
        ("csv", [csv(1), csv("NA"), csv(" - ")], {"type": "bigint", "null_values": ["-", "NA"]}),
        ("csv", [csv(1.5), csv("NaN")], {"type": "double", "null_values": ["NaN"]}),
        ("csv", [csv(""), csv(2.5)], "double"),
        ("csv", [csv(1), csv(0.1), csv(3)], "double"),
        ("csv", [csv("1.25"), csv("1.125")], "double"),
        ("csv", [csv(45001), csv("01001"), csv(1001)], "text"),
        ("csv", [csv(7), csv("C7")], "text"),
        ("csv", [csv("yes"), csv("maybe")], "text"),
        ("csv", [csv("2024-01-01"), csv("2024-01-02 09:30")], "timestamp"),
        ("csv", [csv("1.1", "1.9"), csv("1.10")], "text"),
        ("csv", [csv("1.1", "1.05"), csv("1.10")], "double"),
        ("csv", [csv(1), csv(2) + "row,x\n3,3\n"], "bigint"),
        ("csv", [csv('"$1,200.50"', "-$5"), csv("$7")], {"type": "decimal(18,2)", "unit": "$"}),
        ("csv", [csv('"$1,200"')], {"type": "decimal(18,2)", "unit": "$"}),
        ("csv", [csv("5%", "0", "NA")], {"type": "double", "unit": "%", "null_values": ["NA"]}),
        ("csv", [csv("$5"), csv("€5")], "text"),
        ("csv", [csv("5%"), csv("0.05")], "text"),
        ("csv", [csv("$5M")], "text"),
        ("csv", [csv("1e5", "310")], "text"),
        ("csv", [csv("1e5", "2.5e-3")], "double"),
        ("csv", [csv("+1.4155550123")], "text"),
        ("csv", [csv("+14155550123")], "text"),
        ("csv", [csv("1234567890123456.0")], "text"),
        ("csv", [csv("0000-00-00", "2024-01-01")], "text"),
        ("csv.gz", [gzip.compress(csv(value).encode()) for value in (1, 0.5)], "double"),
        ("jsonl", [jsonl(1), jsonl(0.5)], "double"),
        ("jsonl", [jsonl(1), jsonl("007")], "text"),
        ("jsonl", [jsonl(1), jsonl(float("nan"))], "double"),
        ("jsonl", [jsonl([]), jsonl([1.5])], {"type": "list", "items": "double"}),
        ("jsonl", [jsonl(1), jsonl({"a": 1})], "json"),
        ("jsonl", [jsonl({"a b": 1}), jsonl({"A_B": 0.5})], {"type": "struct", "columns": {"a_b": "double"}}),
        ("parquet", [parquet(1), parquet(0.5), parquet(2)], "double"),
        ("parquet", [parquet(1), parquet(None)], "bigint"),
        ("parquet", [parquet(Decimal("123.5")), parquet(Decimal("1.125"))], "decimal(6,3)"),
        ("parquet", [parquet(date(2024, 1, 1)), parquet(datetime(2024, 1, 2, 5))], "timestamp_ntz"),
        ("parquet", [parquet("a"), parquet(1)], "text"),
        ("xlsx", [workbook(1), workbook("n/a"), workbook(0.5)], {"type": "double", "null_values": ["n/a"]}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_type_fits_every_file(shop, suffix, files, column):
    assert scaffold(shop, *files, suffix=suffix)["columns"]["x"] == column


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("rain_mm", [3, 1], "double"),
        ("x", [0, 0], "double"),
        ("x", [3, 1], "bigint"),
        ("error_count", [0, 0], "bigint"),
        ("amount_cents", [300, 100], "bigint"),
        ("customer_id", ["17850.0", ""], "bigint"),
        ("customer_id", ["1.23457E+11"], "text"),
        ("task_id", ["1.2", "1.3"], "text"),
        ("app_version", ["1.2", "1.3"], "text"),
        ("price", ["1.1", "1.10"], "double"),
        ("fips", ["1001.0"], "text"),
        ("stock_code", [71053], "text"),
        ("mobile_users", [5], "bigint"),
        ("x", ["2024-01-01 00:00:00"], "timestamp"),
        ("x", ["01/01/2024"], "text"),
        ("x", ["", ""], "text"),
    ],
)
def test_one_file_gets_a_type_that_later_ones_are_likely_to_fit(shop, name, values, kind):
    assert scaffold(shop, csv(*values, name=name))["columns"][name] == kind


def test_a_week_of_whole_numbers_is_no_chance(shop):
    assert scaffold(shop, *[csv(5, name="amount")] * 7)["columns"]["amount"] == "bigint"


@pytest.mark.parametrize(
    ("files", "days", "setting", "values"),
    [
        ([csv("01/02/2023"), csv("01/13/2023")], None, {"dates": "month_first"}, [date(2023, 1, 2), date(2023, 1, 13)]),
        ([csv("02/01/2024")], [day(2)], {"dates": "day_first"}, [day(2)]),
        (["row;x\n1;1.234\n", "row;x\n1;2,5\n"], None, {"decimal": ","}, [2.5, 1234]),
        ([csv(*range(500, 505), '"1,234"')], None, {"decimal": "."}, [*range(500, 505), 1234]),
    ],
)  # fmt: skip
def test_a_doubt_is_settled_by_other_files_or_the_whole_column(shop, files, days, setting, values):
    assert setting.items() <= scaffold(shop, *files, days=days).items()
    assert shop.project.run("shop", (days or [day(1)])[0], day(2) if days else day(len(files))).settled
    assert shop.column("select x from raw.orders") == values


def test_columns_that_write_numbers_differently_each_get_their_own_setting(shop):
    contract = scaffold(shop, "lat;lon;price;fee\n48.137;11.5755;1,5;1.200,50 €\n")
    assert "decimal" not in contract and contract["columns"]["lat"] == "text"
    assert shop.run(1).settled
    assert shop.rows("select lat, lon, price, fee from raw.orders") == [("48.137", 11.5755, 1.5, 1200.5)]


def test_one_columns_order_of_day_and_month_is_not_proposed_for_another(shop):
    contract = scaffold(shop, "sent,due\n03/04/2026,13/04/2026\n")
    assert "dates" not in contract
    assert contract["columns"] == {"sent": "text", "due": {"type": "date", "dates": "day_first"}}


def test_columns_that_come_go_and_are_respelled_all_load(shop):
    contract = scaffold(
        shop,
        "Order ID,Town/City,memo\n1,Ely,a\n",
        "order_id,Town/City\n2,Ayr\n",
        "order_id,townCity,memo,gift\n3,Rye,b,yes\n",
    )
    assert contract["columns"] == {
        "order_id": "bigint",
        "town_city": {"type": "text", "aliases": ["Town/City", "townCity"]},
        "memo": {"type": "text", "optional": True},
        "gift": {"type": "boolean", "since": day(3)},
    }
    result = shop.run(1, 3)
    assert (statuses(result), [f for outcome in result.days for f in outcome.findings]) == ("ppp", [])
    assert shop.rows("select order_id, town_city, gift from raw.orders") == [
        (1, "Ely", None),
        (2, "Ayr", None),
        (3, "Rye", True),
    ]


def test_a_likely_rename_is_not_loaded_as_two_half_empty_columns(shop):
    assert list(scaffold(shop, "id,total\n1,5\n", "id,sum\n2,6\n")["columns"]) == ["id", "total"]
    assert "On 2024-01-02, sum takes the place of total. If they are one, set aliases: [sum]" in text_of(shop)
    assert statuses(shop.run(1, 2)) == "ph"


def test_a_broken_file_is_named_and_changes_no_type(shop):
    contract = scaffold(shop, csv(1), "<html>Not found</html>\n", b"\x1f\x8b broken", csv(2))
    assert contract["columns"] == {"row": "bigint", "x": "bigint"}
    assert "Left out: 2024-01-03.csv is a damaged or unfinished archive" in text_of(shop)
    assert statuses(shop.run(1, 4)) == "phhp"


def test_the_suite_and_the_hinted_key_hold_on_every_day(shop):
    scaffold(
        shop, "a,b\n" + "".join(f"{n},{n}\n" for n in range(50)), "a,b\n1,1\n1,2\n,3\n", "a,b\n", "a,b\n"
    )
    (shop.root / CONTRACT).write_text(text_of(shop).replace("# key: [b]", "key: [b]"))
    assert yaml.safe_load(text_of(shop))["key"] == ["b"]
    result = shop.run(1, 4)
    assert (statuses(result), [f for outcome in result.days for f in outcome.findings]) == ("pppp", [])


def test_one_empty_file_is_still_held(shop):
    scaffold(shop, csv(1), csv())
    assert statuses(shop.run(1, 2)) == "ph"


@pytest.mark.parametrize(
    ("days", "delivered"),
    [
        ([day(n) for n in (1, 2, 3, 4, 5, 8)], "weekdays"),
        ([day(n) for n in range(1, 22) if n % 7 != 6 and n != 10], "0 0 * * 0,1,2,3,4,5"),
        ([day(n) for n in (1, 8, 15)], "0 0 * * 1"),
        ([date(2024, month, 5) for month in (1, 2, 3)], "0 0 5 * *"),
        ([day(n) for n in range(1, 10) if n != 6], None),
        ([day(n) for n in (1, 2, 3, 4, 5)], None),
        ([day(n) for n in (1, 9, 31)], None),
    ],
)
def test_days_on_which_no_file_ever_comes_are_not_due(shop, days, delivered):
    assert scaffold(shop, *[csv(1)] * len(days), days=days).get("delivered") == delivered


def test_a_weekend_neither_waits_nor_warns(shop):
    days = [1, 2, 3, 4, 5, 8]
    scaffold(shop, *(csv(*range(n, n + 20)) for n in days), days=list(map(day, days)))
    result = shop.run(5, 8)
    assert (statuses(result), [f for outcome in result.days for f in outcome.findings]) == ("pppp", [])


def test_past_the_limit_the_files_read_are_spread_over_all_days(shop, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_FILES", 4)
    files = [csv(1)] * 21
    files[10], files[20] = csv("NA"), csv(0.5)
    assert scaffold(shop, *files)["columns"]["x"] == {"type": "double", "null_values": ["NA"]}
    assert "in 4 of 21 files, from 2024-01-01 to 2024-01-21" in text_of(shop)


@pytest.mark.parametrize("given", ["in", "in/*/*.csv"])
def test_a_folder_or_a_glob_names_the_feed(shop, given):
    shop.write("in/02-01-2024/part-1.csv", csv(1))
    shop.write("in/13-01-2024/part-7.csv", csv(0.5))
    shop.write("in/README.txt", "Orders")
    done = shop.cli("new", "source", "shop.orders", "--from", given)
    assert "--date 2024-01-02" in done.stdout
    contract = yaml.safe_load(text_of(shop))
    assert (contract["path"], contract["columns"]["x"]) == ("in/{date:%d-%m-%Y}/part-*.csv", "double")


def test_a_folder_of_two_feeds_is_refused(shop):
    for name in ("orders", "refunds"):
        shop.write(f"in/{name}_2024-01-01.csv", csv(1))
    with pytest.raises(UsageError, match="several feeds"):
        shop.project.new_source("shop.orders", shop.root / "in")


def test_na_that_first_comes_later_is_null_in_numbers_and_stays_in_text(shop):
    scaffold(shop, "n,x,on,country\n1,1.5,2024-01-01,ZA\n")
    shop.write("in/2024-01-02.csv", "n,x,on,country\nNA,NaN, NULL ,NA\n2,2.5,2024-01-02,ZA\n")
    assert statuses(shop.run(2)) == "p"
    assert shop.rows('select n, x, "on", country from raw.orders') == [
        (2, 2.5, day(2), "ZA"),
        (None, None, None, "NA"),
    ]


@pytest.mark.parametrize(
    ("later", "fix", "edited"),
    [
        ("0.5", "change its type to double", "double"),
        ("C7", "change its type to text", "text"),
        ("-", "If - means null, give it 'null_values: [\"-\"]'", '{type: bigint, null_values: ["-"]}'),
    ],
)
def test_a_later_value_that_does_not_fit_names_the_edit_that_loads_it(shop, later, fix, edited):
    scaffold(shop, csv(7))
    shop.write("in/2024-01-02.csv", csv(later))
    (finding,) = errors(shop.run(2))
    assert f"{fix} in {CONTRACT}" in finding.message
    (shop.root / CONTRACT).write_text(text_of(shop).replace("x: bigint", f"x: {edited}"))
    assert statuses(shop.run(2)) == "p"


def test_a_date_with_one_reading_is_a_date_in_a_file_that_has_no_day(shop):
    shop.project.new_source("shop.orders", shop.write("in/all.csv", csv("01/01/2024")))
    assert yaml.safe_load(text_of(shop))["columns"]["x"] == "date"


def test_lists_of_numbers_in_a_file_parted_by_commas_stay_text(shop):
    contract = scaffold(shop, csv(2, 0, 4, '"2,4"', '"2,2"'))
    assert ("decimal" in contract, contract["columns"]["x"]) == (False, "text")


def test_a_file_in_another_encoding_is_proposed_once_it_is_named(shop):
    names = ["元日です", "成人の日", "建国記念の日", "春分の日", "昭和の日", "憲法記念日"]
    file = shop.write("in/2024-01-01.csv", csv(*names).encode("cp932"))
    assert "--encoding" in shop.cli("new", "source", "shop.orders", "--from", file).stderr
    assert (
        "not an encoding"
        in shop.cli("new", "source", "shop.orders", "--from", file, "--encoding", "x").stderr
    )
    shop.project.new_source("shop.orders", file, encoding="cp932")
    shop.run(1)
    assert shop.rows("select x from raw.orders order by 1") == [(name,) for name in sorted(names)]
