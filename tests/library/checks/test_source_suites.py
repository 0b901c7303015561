"""A suite that was written for `pandas.read_csv` of the delivered file gives GX's verdict on its source."""

import shutil

import pandas as pd
import pytest

from headwater.checks.expectations import build_expectation
from headwater.checks.plans import plan_for
from headwater.checks.suites import Rule
from headwater.project.errors import StepError
from tests.library.checks.test_generated import on_pandas
from tests.library.workspace import day, errors, expect, statuses

COLUMNS = {
    "passenger_id": {"type": "bigint", "aliases": ["PassengerId"]},
    "zip": "text",
    "ok": "boolean",
    "seen_at": {"type": "timestamp", "timezone": "Asia/Tokyo"},
    "born": "date",
    "due": {"type": "date", "dates": "day_first"},
    "price": {"type": "decimal(12,2)", "unit": "$"},
    "score": "double",
    "kids": "bigint",
}
HEADER = "PassengerId,Zip,OK,Seen At,born,due,price,score,kids"
ROWS = [
    "1,00501,yes,2024-01-01 10:00:00,2001-02-03,03/04/2024,$5.5,5,1",
    "2,99999,no,2024-01-01 00:00:00,2001-2-3,04/03/2024,$7.25,1.50,",
    "3,10001,yes,2024-01-01T11:30,NA,05/04/2024,$9,2.25,2",
]


def where(condition):
    return expect(
        "column_values_to_be_null", column="PassengerId", row_condition=condition, condition_parser="pandas"
    )


def on_values(kind, column, **arguments):
    return expect(f"column_values_to_{kind}", column=column, **arguments)


AS_ON_PANDAS = [
    on_values("not_be_in_set", "Zip", value_set=[99999]),
    on_values("be_in_set", "Zip", value_set=[501, 10001.0]),
    on_values("be_between", "Zip", min_value=10000, max_value=20000),
    expect("column_max_to_be_between", column="Zip", max_value=99999),
    expect("column_mean_to_be_between", column="Zip", max_value=10),
    expect("column_distinct_values_to_equal_set", column="Zip", value_set=[501, 99999, 10001]),
    expect("column_pair_values_a_to_be_greater_than_b", column_A="Zip", column_B="PassengerId"),
    expect("column_pair_values_to_be_in_set", column_A="Zip", column_B="OK", value_pairs_set=[[501, "yes"]]),
    on_values("not_be_in_set", "OK", value_set=["no"]),
    on_values("be_in_set", "OK", value_set=["yes", "no"]),
    on_values("not_be_in_set", "Seen At", value_set=["2024-01-01 00:00:00"]),
    on_values("not_be_in_set", "due", value_set=["03/04/2024"]),
    on_values("not_be_in_set", "price", value_set=["$7.25"]),
    on_values("not_match_regex", "Seen At", regex="00:00:00$"),
    on_values("match_regex", "born", regex=r"^\d{4}-\d\d-\d\d$"),
    on_values("match_regex_list", "OK", regex_list=["^y"]),
    on_values("match_regex", "price", regex=r"^\$\d\.\d+$"),
    on_values("match_regex", "score", regex=r"^\d\.\d$"),
    on_values(
        "match_regex", "born", regex="-02-", row_condition="PassengerId > 1", condition_parser="pandas"
    ),
    expect("column_value_lengths_to_equal", column="Seen At", value=19),
    on_values("match_strftime_format", "Seen At", strftime_format="%Y-%m-%d %H:%M:%S"),
    on_values("be_dateutil_parseable", "born"),
    where("Zip == 501"),
    where("Zip > 600 and OK == 'yes'"),
    where("Zip not in [501, 99999]"),
    where("`Seen At`.str.contains('T')"),
    expect("table_columns_to_match_ordered_list", column_list=HEADER.split(",")),
    expect("table_columns_to_match_set", column_set=HEADER.split(",")),
    expect("column_to_exist", column="Zip"),
    expect("compound_columns_to_be_unique", column_list=["PassengerId", "OK"]),
    on_values("be_of_type", "kids", type_="float64"),
    on_values("be_of_type", "Zip", type_="int64"),
    on_values("be_of_type", "Seen At", type_="str"),
    on_values("be_of_type", "PassengerId", type_="float64"),
]


@pytest.fixture
def people(shop):
    shop.source(columns=COLUMNS, non_text_null_values=["NA"])
    shop.deliver(1, *ROWS, header=HEADER)
    return shop


def records(finding):
    return [row_id % 10**10 for row_id in finding.row_ids]


@pytest.mark.filterwarnings("ignore")
def test_verdicts_and_failing_rows_are_those_of_gx_on_the_file(people):
    people.suite("raw.orders", *AS_ON_PANDAS)
    frame = pd.read_csv(people.root / "landing/orders/2024-01-01.csv")
    results = [
        (config["type"], on_pandas(config["type"], config["kwargs"], frame)) for config in AS_ON_PANDAS
    ]
    theirs = [
        (kind, [n + 1 for n in result.result.get("unexpected_index_list") or ()])
        for kind, result in results
        if not result.success
    ]
    ours = [(finding.check.name, records(finding)) for finding in errors(people.run(1))]
    assert sorted(ours) == sorted(theirs)


def test_queries_and_like_patterns_see_the_delivered_names_and_text(people):
    query = """select * from {batch} where PassengerId = 3 and "Seen At" is not null"""
    people.suite(
        "raw.orders",
        on_values("match_like_pattern", "due", like_pattern="__/04/%"),
        on_values("be_null", "zip", row_condition="due LIKE '05/%'", condition_parser="spark"),
        {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": query}},
    )
    assert [(finding.observed, records(finding)) for finding in errors(people.run(1))] == [
        (1, []),
        (None, [2]),
        (None, [3]),
    ]


def test_text_is_paired_with_its_row_across_days_files_and_quarantine(shop):
    shop.source(columns={"id": "bigint", "born": "date"}, quarantine_up_to="70%")
    shop.deliver(1, "x,2001-02-03", "1,2001-2-3", "2,2001-02-03", header="id,born")
    shop.deliver(2, "3,2001-02-03", header="id,born")
    shop.deliver(2, "2001-02-03,4", "2001-2-03,5", header="Born,id", suffix="b")
    shop.suite("raw.orders", on_values("match_regex", "born", regex=r"^\d{4}-\d\d-\d\d$"))
    assert statuses(shop.run(1, 2)) == "pp"
    assert shop.rows("select id from raw.orders") == [(2,), (3,), (4,)]
    reasons = "select id from quarantine.raw_orders where _reason like 'born, as delivered, fails%'"
    assert shop.rows(reasons) == [(1,), (5,)]


@pytest.mark.parametrize("form", ["parquet", "jsonl"])
def test_a_value_with_a_type_of_its_own_is_written_out(shop, form):
    shop.source(
        columns={"n": "bigint", "at": "timestamp"}, path=f"landing/{{date}}.{form}", load="merge", key=["n"]
    )
    frame = pd.DataFrame({"n": [12, 345], "at": ["2024-01-01 10:00:00", "2024-01-01 00:00:00"]})
    typed = frame.astype({"at": "datetime64[us]"}).to_parquet()
    shop.write(
        f"landing/2024-01-01.{form}",
        typed if form == "parquet" else frame.to_json(orient="records", lines=True),
    )
    shop.suite(
        "raw.orders",
        on_values("match_regex", "n", regex=r"^\d{3}$"),
        on_values("not_match_regex", "at", regex="00:00:00$"),
    )
    assert [records(finding) for finding in errors(shop.run(1))] == [[1], [2]]


def test_text_that_is_no_number_is_out_of_range(shop):
    shop.source(columns={"zip": "text"})
    shop.deliver(1, "10001", "SW1A", header="zip")
    shop.suite(
        "raw.orders",
        on_values("be_between", "zip", min_value=1),
        on_values("be_in_set", "zip", value_set=[10001]),
    )
    assert [records(finding) for finding in errors(shop.run(1))] == [[2], [2]]


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (on_values("not_be_in_set", "ok", value_set=["maybe"]), "'maybe' can never match ok"),
        (on_values("be_between", "born", min_value=5), "can never match born"),
        (on_values("not_be_in_set", "born", value_set=["03/04/2024"]), "could be day-first or month-first"),
        (on_values("be_valid_email", "zip"), "not an expectation. If it is a custom one, copy its .py file"),
        (on_values("be_betwen", "zip"), "Did you mean 'expect_column_values_to_be_between'"),
    ],
)
def test_what_could_never_match_is_refused(people, expectation, message):
    people.suite("raw.orders", expectation)
    shutil.rmtree(people.root / "dags")  # which take seconds to check
    result = people.cli("check")
    assert result.exit_code == 1
    assert message in result.output


@pytest.mark.parametrize(("column", "banned"), [("code", [99999]), ("n", [1, "99999"])])
def test_a_ban_that_could_never_match_is_an_error_on_any_table(column, banned):
    rule = Rule(on_values("not_be_in_set", column, value_set=banned), "suite.json")
    with pytest.raises(StepError, match=f"can never match {column}"):
        plan_for(build_expectation("marts.t", rule), {"code": "VARCHAR", "n": "BIGINT"}, "UTC")


def test_text_that_only_pandas_takes_for_null_warns_until_the_contract_decides(shop):
    shop.deliver(1, "1,NULL", "2,Ada", header="id,name")
    shop.suite("raw.orders", on_values("not_be_null", "Name"))
    found = []
    for settings in ({}, {"null_values": []}, {"null_values": ["NULL"]}):
        shop.source(columns={"id": "bigint", "name": {"type": "text", **settings}})
        found.append([(f.check.name, f.holds) for day in shop.run(1).days for f in day.findings])
    assert found == [[("null_values", False)], [], [("expect_column_values_to_not_be_null", True)]]


def test_a_failed_check_of_the_schema_says_what_was_found(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.suite(
        "raw.orders",
        on_values("be_of_type", "id", type_="str"),
        expect("table_columns_to_match_ordered_list", column_list=["amount", "id"]),
    )
    said = [finding.message.rpartition(": ")[2] for finding in errors(shop.run(1))]
    assert said == ["its type is BIGINT", "the table has id, amount"]


def test_a_private_column_stays_masked_under_its_delivered_name(shop):
    shop.source(columns={"id": "bigint", "pay": {"type": "bigint", "aliases": ["Salary"], "tags": ["pii"]}})
    shop.deliver(1, "1,73519", header="id,Salary")
    shop.suite(
        "raw.orders",
        expect("column_max_to_be_between", column="Salary", max_value=61234),
        on_values("be_null", "id", row_condition="Salary == 73519", condition_parser="pandas"),
    )
    assert "73,519" not in errors(shop.run(1))[0].message
    pages = "".join(page.read_text() for page in shop.project.data_docs().parent.rglob("*.html"))
    assert "arguments are masked" in pages
    assert "73519" not in pages and "61234" not in pages


def test_pushed_rows_keep_their_text_after_someone_is_forgotten(shop):
    shop.source(columns={"name": "text", "born": "date"}, push=True, quarantine_up_to="50%")
    shop.suite("raw.orders", on_values("match_regex", "born", regex=r"-\d\d$"))
    born = {"zq7marker": "2001-02-03", "ann": "2001-2-3", "bob": "2001-02-03", "cy": "2001-02-04"}
    for name, date in born.items():
        shop.project.push("orders", [{"name": name, "born": date}], day=day(1))
    assert statuses(shop.run(1)) == "p"
    shop.project.forget("orders", "name = 'zq7marker'", reason="asked", user="ada")
    shop.suite("raw.orders", on_values("match_regex", "born", regex=r"-\d\d-\d\d$"))
    assert statuses(shop.run(1)) == "p"
    assert shop.rows("select name from raw.orders") == [("bob",), ("cy",)]
