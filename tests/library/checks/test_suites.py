"""What a suite holds is honoured, or refused by name."""

import json

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import at_most, errors, expect, statuses


def write_suite(shop, *expectations, file="expectations/raw/orders.json", **settings):
    shop.write(file, json.dumps({"name": "raw.orders", "expectations": expectations, **settings}))


@pytest.fixture
def orders(shop):
    shop.source()
    shop.deliver(1, (1, 5), (2, 99))
    return shop


def test_a_parameter_is_filled_in_and_editing_it_judges_the_day_again(orders):
    banned = expect("column_values_to_not_be_in_set", column="id", value_set={"$PARAMETER": "banned"})
    limit = at_most("amount", {"$PARAMETER": "limit * 2"})
    write_suite(orders, banned, limit, suite_parameters={"banned": [7], "limit": 50})
    assert statuses(orders.run(1)) == "p"
    write_suite(orders, banned, limit, suite_parameters={"banned": [2], "limit": 40})
    assert [finding.rows for finding in errors(orders.run(1))] == [1, 1]


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (at_most("amount", {"$PARAMETER": "limit"}), "'limit' has no value"),
        (at_most("amount", {"$PARAMETER": "now() - timedelta(days=1)"}), "reads the clock"),
        (
            at_most("amount", 1, row_condition='col("id") > 1 junk', condition_parser="great_expectations"),
            "junk",
        ),
        (at_most("amount", 1, row_condition="id > @low", condition_parser="pandas"), "@variables"),
        (at_most("amount", 1, row_condition="abs(id) > 1", condition_parser="spark"), "Spark SQL"),
        (at_most("amount", 1, row_condition="id == '1'"), "cannot match id"),
        (at_most("amount", 1, row_condition="idd == 1"), "no column idd"),
        (expect("column_values_to_be_of_type", column="id", type_="BIGNIT"), "no type is called BIGNIT"),
        (expect("column_values_to_match_regex", column="id", regex=r"\p{L}"), "not a regular expression"),
    ],
)
def test_what_cannot_be_honoured_is_refused(orders, expectation, message):
    write_suite(orders, expectation)
    result = orders.cli("check")
    assert result.exit_code == 1
    assert "expectations/raw/orders.json:1" in result.output and message in result.output


def test_a_suite_left_in_gxs_own_folder_is_refused(orders):
    write_suite(orders, at_most("amount", 10), file="gx/expectations/orders.json")
    with pytest.raises(ProjectError, match="no suite is read from gx/"):
        orders.run(1)


def test_a_suite_of_gx_0_18_is_read_as_it_is(orders):
    arguments = {
        "column": "amount",
        "max_value": {"$PARAMETER": "limit"},
        "parse_strings_as_datetimes": False,
    }
    old = {
        "expectation_suite_name": "raw.orders.warning",
        "data_asset_type": None,
        "evaluation_parameters": {"limit": 10},
        "expectations": [
            {"expectation_type": "expect_column_values_to_be_between", "kwargs": arguments, "meta": {}}
        ],
    }
    orders.write("expectations/raw/orders/warning.json", json.dumps(old))
    assert [finding.rows for finding in errors(orders.run(1))] == [1]


def test_sparks_conditions_leave_nulls_out_and_pandas_keep_them(orders):
    orders.deliver(1, (1, 99), ("", 99), (2, 99))
    write_suite(
        orders,
        at_most("amount", 10, row_condition="id <> 1 AND amount BETWEEN 1 AND 100", condition_parser="spark"),
        at_most("amount", 10, row_condition="id != 1", condition_parser="pandas"),
    )
    assert [finding.rows for finding in errors(orders.run(1))] == [1, 2]


def test_own_columns_are_seen_only_where_a_suite_names_them(orders):
    repeats = "select * from {batch} except all select distinct * from {batch}"
    orders.deliver(2, (1, 5), (1, 5))
    write_suite(
        orders,
        expect("table_columns_to_match_ordered_list", column_list=["id", "amount"]),
        expect("table_column_count_to_equal", value=2),
        {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": repeats}},
    )
    assert statuses(orders.run(1, 2)) == "ph"
    write_suite(
        orders,
        expect("table_columns_to_match_set", column_set=["id", "amount", "_day", "_row_id"]),
        expect("table_column_count_to_equal", value=4),
    )
    assert not errors(orders.run(1, 2))


def test_types_times_and_decimals_in_the_projects_terms(shop):
    shop.write("headwater.yml", "name: demo\ntimezone: America/New_York\n")
    shop.source(columns={"price": "decimal(12,2)", "note": "text", "at": "timestamp"})
    shop.deliver(1, "5.00,a,2024-01-01 23:30:00", "7.25,b,2024-01-01 00:00:00", header="price,note,at")
    names = {
        "price": ["DECIMAL", "decimal(12,2)", "NUMERIC", "DecimalType", "float64"],
        "note": ["text", "TEXT", "VARCHAR", "str", "object", "StringType"],
        "at": ["timestamp", "TIMESTAMPTZ", "datetime64[ns, UTC]", "TimestampType"],
    }
    write_suite(
        shop,
        *(expect("column_values_to_be_of_type", column=c, type_=name) for c in names for name in names[c]),
        expect("column_median_to_be_between", column="price", min_value=6.125, max_value=6.125),
        at_most("at", "2024-01-01T23:59:59", min_value="2024-01-01"),
        expect("column_values_to_be_of_type", column="price", type_="decimal(12,3)"),
    )
    assert ["decimal(12,3)" in finding.message for finding in errors(shop.run(1))] == [True]
