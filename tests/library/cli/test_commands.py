import json
import subprocess
import sys

import pytest

from tests.library.workspace import at_most


@pytest.fixture
def mixed(shop):
    shop.source(columns={"id": "bigint", "amount": "decimal(30,2)", "note": "text"})
    shop.suite("raw.orders", at_most("id", 100))
    shop.job("noisy", "raw_orders", "print('from the job')\nreturn raw_orders")
    shop.deliver(1, (1, "12345678901234567890.10", "\x1b[31mred"), header="id,amount,note")
    shop.deliver(2, (999, 1, "b"), header="id,amount,note")
    return shop


def test_run_prints_one_json_document(mixed):
    done = mixed.cli("run", "shop", "--from", "2024-01-01", "--to", "2024-01-03", "--json")
    document = json.loads(done.stdout)
    assert (done.exit_code, document["release"]) == (3, 1)
    assert [(day["date"], day["status"]) for day in document["days"]] == [
        ("2024-01-01", "published"),
        ("2024-01-02", "held"),
        ("2024-01-03", "waiting"),
    ]
    finding = document["days"][1]["findings"][0]
    assert (finding["table"], finding["column"], finding["severity"]) == ("raw.orders", "id", "error")
    assert finding["samples"][0]["id"] == 999
    assert "from the job" in done.stderr


def test_from_a_held_day_to_its_approval(mixed):
    shown = mixed.cli("run", "shop", "--date", "2024-01-02").stdout
    assert "raw.orders 2024-01-02: in 1 of 1 row, id fails" in shown
    assert "  1.00  b     999" in shown
    assert "headwater approve shop --date 2024-01-02" in mixed.cli("status").stdout
    assert (
        mixed.cli("sql", "select id from clean.noisy", "--held", "2024-01-02", "--format", "csv").stdout
        == "id\n999\n"
    )
    assert mixed.cli("approve", "shop", "--date", "2024-01-02", "--reason", "a real order").exit_code == 0
    assert json.loads(mixed.cli("status", "--json").stdout)["pipelines"][0]["held"] == []
    assert "a real order" in mixed.cli("releases").stdout
    assert json.loads(mixed.cli("releases", "--json").stdout)["releases"][0]["days"] == ["2024-01-02"]


def test_a_held_days_warnings_do_not_bury_its_error(mixed):
    mixed.suite("raw.orders", *(at_most("id", n, severity="warning") for n in range(11)), at_most("id", 100))
    shown = mixed.cli("run", "shop", "--date", "2024-01-02").stdout
    assert (shown.count("  error raw.orders"), shown.count("  warning raw.orders")) == (1, 8)
    assert "and 3 more warnings" in shown


def test_a_crash_is_not_given_as_its_own_cause(mixed):
    mixed.job("noisy", "raw_orders", "return misspelt")
    shown = mixed.cli("run", "shop", "--date", "2024-01-01").stdout
    assert "NameError" in shown
    assert "Likely cause" not in shown


def test_sql(mixed):
    mixed.run(1)
    assert (
        '{"amount": 12345678901234567890.10}'
        in mixed.cli("sql", "select amount from raw.orders", "--format", "json").stdout
    )
    assert json.loads(mixed.cli("sql", "from raw.orders where false", "--json").stdout) == []
    assert "\\x1b[31mred" in mixed.cli("sql", "select note from raw.orders").stdout
    assert "noisy" in mixed.cli("sql", "show all tables").stdout
    assert mixed.cli("sql", "pivot raw.orders on id using count(*)").exit_code == 0
    missing = mixed.cli("sql", "from raw.order")
    assert (missing.exit_code, missing.stderr) == (
        1,
        "Error: No table raw.order is published. Did you mean 'raw.orders'?\n",
    )
    assert "Did you mean 'raw.orders'?" in mixed.cli("sql", "from Orders").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "shop"),
        ("run", "shop", "--date", "01/02/2024"),
        ("run", "shop", "--from", "2024-01-02", "--to", "2024-01-01"),
        ("run", "shop", "--from", "0001-01-01", "--to", "2024-01-01"),
        ("run", "shpo", "--date", "2024-01-01"),
        ("approve", "shop", "--date", "2024-01-01"),
        ("sql", "delete from raw.orders"),
        ("sql", "select 1; copy (select 1) to 'x.csv'"),
        ("sql", "explain analyze copy (select 1) to 'x.csv'"),
    ],
)
def test_wrong_usage(mixed, arguments):
    assert mixed.cli(*arguments).exit_code == 2


def test_init_overwrites_nothing(shop):
    done = shop.cli("init", shop.root)
    assert (done.exit_code, "overwrites nothing" in done.stderr) == (2, True)


@pytest.mark.slow
def test_reading_and_a_run_with_nothing_to_do_load_no_engine(mixed):
    mixed.model("marts.ids", "select id from {{ source('raw', 'orders') }}")
    mixed.run(1)
    script = """
import sys
from headwater.cli.group import cli
for command in (["status"], ["releases"], ["sql", "from marts.ids"], ["run", "shop", "--date", "2024-01-01"]):
    cli(command, standalone_mode=False)
assert not {"dbt", "great_expectations", "pyspark", "airflow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=mixed.root, check=True)
