"""Ways round a mask or a policy, and masks that reach too far."""

import duckdb
import pytest
import yaml

from headwater.access.diagnoses import screen_cause
from headwater.api.views.faults import diagnose
from headwater.api.views.reader import Reader
from headwater.checks.learned.profiling import profile_days
from headwater.extensions.debt.report import narrowed, report
from headwater.project.errors import StepError
from tests.library.workspace import at_most, day, errors, statuses

PERSONAL = {"type": "text", "tags": ["pii"]}
COLUMNS = {"id": "bigint", "amount": "bigint", "email": PERSONAL}
HEADER, EMAIL = "id,amount,email", "zq7@example.org"
ORDERS = "{{ source('raw', 'orders') }}"


def masked(shop, table):
    (seen,) = shop.project.access(tables=table)
    return seen.masked


@pytest.fixture
def shop(shop):
    shop.source(columns=COLUMNS)
    shop.deliver(1, (1, 10, EMAIL), header=HEADER)
    shop.deliver(2, (2, 77, EMAIL), header=HEADER)
    return shop


@pytest.mark.slow
def test_a_crash_spreads_no_tag(shop):
    shop.model(
        "marts.sales",
        f"{{{{ config(materialized='table') }}}} select id, if(amount = 77, email::int, 0) as n from {ORDERS}",
    )
    assert statuses(shop.run(1)) + statuses(shop.run(2)) == "ph"
    assert masked(shop, "marts.sales") == ("n",)


def test_a_struct_has_the_tags_of_a_field_that_dbt_describes(shop):
    shop.model("marts.homes", f"select id, {{'zip': amount}} as address from {ORDERS}")
    shop.model("marts.zips", "select id, address.zip from {{ ref('homes') }}")
    columns = [{"name": "address.zip", "config": {"tags": ["pii"]}}]
    shop.write(
        "dbt_project/models/homes.yml", yaml.safe_dump({"models": [{"name": "homes", "columns": columns}]})
    )
    shop.run(1)
    assert (masked(shop, "marts.homes"), masked(shop, "marts.zips")) == (("address",), ("zip",))


@pytest.mark.slow
def test_a_view_that_fails_on_a_row_holds_its_day_and_quotes_nothing(shop):
    select = f"select _day, amount, if(amount = 77, email::int, 0) as n from {ORDERS}"
    for name in ("profiled", "gated"):
        shop.model(f"marts.{name}", f"{{{{ config(materialized='view', event_time='_day') }}}} {select}")
    shop.suite("marts.gated", at_most("amount", 50))
    result = shop.run(1, 2)
    assert statuses(result) == "ph" and "zq7" not in repr(result)
    assert {finding.check.table for finding in errors(result)} == {"marts.profiled", "marts.gated"}


def test_a_failure_late_in_a_large_day_is_a_step_error_too():
    query = f"select if(range = 2999999, '{EMAIL}', '1')::int as n from range(3000000)"
    with pytest.raises(StepError) as raised:
        list(profile_days(duckdb.connect(), lambda days: query, {day(1): 3_000_000}, "UTC"))
    assert EMAIL in raised.value.detail and EMAIL not in raised.value.summary


@pytest.mark.slow
def test_diff_withholds_an_error_that_quotes_a_row(shop, monkeypatch):
    select = f"select id, if(amount = 77, length(email::int::varchar) > 0, false) as odd from {ORDERS}"
    shop.model("marts.whole", f"{{{{ config(materialized='view') }}}} {select}")
    assert statuses(shop.run(1)) + statuses(shop.run(2)) == "pp"
    output = shop.cli("diff", "marts.whole", 1, 2).output
    assert "HEADWATER_SHOW_PII=1" in output and "zq7" not in output
    monkeypatch.setenv("HEADWATER_SHOW_PII", "1")
    assert EMAIL in shop.cli("diff", "marts.whole", 1, 2).output


def test_a_learned_check_names_no_value_from_before_the_tag(shop):
    for n in range(1, 11):
        rows = [(100 * n + at, 10 + at % 7, f"{'zq7' if n < 10 else 'new'}{at % 2}") for at in range(60)]
        shop.deliver(n, *rows, header=HEADER)
    shop.source(columns=COLUMNS | {"email": "text"})
    shop.run(1, 9)
    shop.source(columns=COLUMNS)
    (finding,) = errors(shop.run(10))
    assert finding.message.startswith("email has lost 2 values and gained 2 values")


def test_a_diagnosis_names_no_segment_of_a_masked_column(shop):
    shop.source(columns={"id": "bigint", "amount": "double", "clinic": "text"})
    for n in range(1, 17):
        small = [(at, (50 if n < 15 else 150) + at % 3 + n % 2, "zq7") for at in range(12)]
        rest = [(at, (at * 7919 + n * 104729) % 1000, f"c{at % 3}") for at in range(12, 1500)]
        shop.deliver(n, *small, *rest, header="id,amount,clinic")
    shop.run(1, 16)

    def causes():
        return repr(diagnose(Reader.open(shop.root), "raw.orders.amount", day(16)).causes)

    assert "the mean where clinic is 'zq7'" in causes()
    shop.write("access.yml", "policies: [{mask: clinic}]")
    assert "zq7" not in causes()


@pytest.mark.slow
def test_a_cause_names_no_hidden_table(shop):
    shop.source("payroll", load="snapshot")
    shop.deliver(1, (1, 1), name="payroll")
    shop.deliver(2, (9, 1), name="payroll")
    shop.deliver(2, (1, 10, EMAIL), header=HEADER)
    shop.model("marts.sales", f"{{{{ config(materialized='table') }}}} select id from {ORDERS}")
    parent = {"relationships": {"arguments": {"to": "source('raw', 'payroll')", "field": "id"}}}
    shop.dbt_tests("sales", id=[parent])
    shop.run(1)
    cause = shop.project.cause(shop.run(2).days[0])
    shop.write("access.yml", "policies: [{datasets: raw.payroll, access: hidden}]")
    assert "raw.payroll" in cause.evidence
    assert "payroll" not in screen_cause(Reader.open(shop.root).access, cause).evidence


def test_debt_counts_no_hidden_exposure_and_no_closed_quarantine(shop):
    shop.source(columns=COLUMNS, quarantine_up_to="50%")
    shop.source("payroll")
    shop.deliver(1, (1, 10, EMAIL), (2, "x", EMAIL), header=HEADER)
    shop.deliver(1, (1, 1), name="payroll")
    board = {"name": "board", "type": "dashboard", "owner": {"name": "ada"}}
    board["depends_on"] = ["source('raw', 'payroll')", "source('raw', 'orders')"]
    shop.write("dbt_project/models/exposures.yml", yaml.safe_dump({"exposures": [board]}))
    shop.run(1)
    survey = shop.project.survey_debt()

    def seen(survey):
        orders = next(table for table in report(survey).tables if table.name == "raw.orders")
        return orders.reach.exposures, "quarantined_rows" in [item.problem for item in orders.items]

    assert seen(survey) == (1, True)
    assert seen(narrowed(survey, lambda name, _: name != "raw.payroll", bool, lambda _: False)) == (0, False)


def test_a_condition_that_fails_on_a_row_quotes_nothing(shop):
    shop.run(1)
    for command in (("why", "raw.orders"), ("forget", "raw.orders", "--dry-run")):
        result = shop.cli(*command, "--where", "email = 5")
        assert (
            result.exit_code == 2 and "HEADWATER_SHOW_PII=1" in result.output and "zq7" not in result.output
        )


def test_a_tag_does_not_reach_a_namesake_in_an_unrelated_table(shop):
    shop.source("desks", {"email": "text"})
    shop.deliver(1, *["help@example.org"] * 20, name="desks", header="email")
    shop.run(1)
    assert [*shop.project.profile("raw.desks", day(1)).columns["email"].names.values()] == [
        "help@example.org"
    ]


@pytest.mark.slow
def test_pii_on_an_ephemeral_model_is_refused(shop):
    shop.model("marts.step", f"{{{{ config(materialized='ephemeral') }}}} select id from {ORDERS}")
    shop.model("marts.people", "from {{ ref('step') }}")
    columns = [{"name": "id", "config": {"tags": ["pii"]}}]
    shop.write(
        "dbt_project/models/step.yml", yaml.safe_dump({"models": [{"name": "step", "columns": columns}]})
    )
    assert "an ephemeral model's tags reach no table" in shop.cli("check").output


@pytest.mark.parametrize("by", ["dbt", "spark"])
def test_a_pivot_turns_no_personal_value_into_a_columns_name(shop, by):
    def pivot_on(column):
        if by == "dbt":
            pivot = f"pivot (select id, amount, email from {ORDERS}) on {column} using sum(amount)"
            shop.model("marts.wide", "{{ config(materialized='table') }} " + pivot)
        else:
            shop.job(
                "wide", "raw_orders", f"return raw_orders.groupBy('_day').pivot('{column}').sum('amount')"
            )
        return shop.run(1)

    result = pivot_on("email")
    assert "pivots on raw.orders.email" in errors(result)[0].message
    assert "zq7" not in repr([result, shop.project.events(), shop.in_catalog("select * from documents")])
    assert statuses(pivot_on("id")) == "p"
