import json
from datetime import UTC, datetime, timedelta

import pytest

from headwater.extensions.debt.report import narrowed, report
from headwater.project.errors import UsageError
from headwater.state import uses
from headwater.state.database import Database
from tests.library.workspace import Workspace, at_most, day, expect, statuses

COLUMNS = {"id": {"type": "bigint", "description": "Its number."}, "amount": "bigint"}
PROPERTIES = """
models:
  - name: total
    description: One row.
    config: {meta: {owner: sales}}
    columns: [{name: total, description: In cents., data_tests: [unique]}, {name: vat, description: Gone.}]
exposures:
  - {name: board, type: dashboard, owner: {name: sales}, depends_on: [ref('total')]}
"""


@pytest.fixture(scope="module")
def modelled(tmp_path_factory):
    """raw.orders > stg_orders > total > an exposure; raw.refunds > spare > spare_copy; raw.stock. Not yet run."""
    shop = Workspace(tmp_path_factory.mktemp("debt") / "shop")
    shop.source(columns=COLUMNS, owner="finance", description="Orders.", key=["id"], fresh_within="1d")
    for name in ("refunds", "stock"):
        shop.source(name, owner="ops")
    shop.model("staging.stg_orders", "select * from {{ source('raw', 'orders') }}")
    shop.model("marts.total", "select sum(amount) as total from {{ ref('stg_orders') }}")
    shop.model("marts.spare", "select id from {{ source('raw', 'refunds') }}")
    shop.model("marts.spare_copy", "select id from {{ ref('spare') }}")
    shop.write("dbt_project/models/about.yml", PROPERTIES)
    for name in ("orders", "refunds", "stock"):
        shop.deliver(1, (1, 10), name=name)
    return shop


@pytest.fixture(scope="module")
def built(modelled, tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("debt") / "shop")
    shop.become_copy_of(modelled)
    shop.run(1)
    return shop


@pytest.fixture
def copy(built, shop):
    shop.become_copy_of(built)
    return shop


def owed(shop, table, **options):
    found = (found for found in shop.project.debt(**options).tables if found.name == table)
    return {item.problem: item for debt in found for item in debt.items}


def follow(shop, item):
    """Types the command that an item gives."""
    return shop.cli(*item.action.split("`")[1].split()[1:])


def test_a_checkout_with_no_lake_has_the_debt_of_its_files(modelled):
    assert modelled.project.debt().release is None
    assert set(owed(modelled, "raw.orders")) == {"undescribed_columns"}  # and is not late
    assert set(owed(modelled, "raw.stock")) == {
        "no_description", "undescribed_columns", "no_checks", "no_key", "no_deadline",
    }  # fmt: skip
    assert set(owed(modelled, "staging.stg_orders")) == {"no_owner", "no_description"}
    assert owed(modelled, "marts.total") == {}
    assert "dbt_project/models/marts/_marts.yml" in owed(modelled, "marts.spare")["no_owner"].action


def test_a_lake_adds_what_it_knows_of_columns(built):
    stale = owed(built, "marts.total")["stale_notes"]
    assert stale.message.endswith(": vat") and stale.action.endswith("dbt_project/models/about.yml")
    # id is described upstream.
    assert owed(built, "staging.stg_orders")["undescribed_columns"].message.endswith("1 column: amount")


def test_the_score_is_points_times_reach_and_owners_add_up(built):
    debt = built.project.debt(kind="documentation")
    assert [(t.name, t.reach.tables, t.reach.exposures, t.score) for t in debt.tables] == [
        ("staging.stg_orders", 1, 1, 25),
        ("marts.spare", 1, 0, 10),
        ("raw.refunds", 2, 0, 9),
        ("raw.orders", 2, 1, 6),
        ("marts.spare_copy", 0, 0, 5),
        ("raw.stock", 0, 0, 3),
    ]
    assert [(o.owner, o.tables, o.score) for o in debt.owners] == [
        ("", 3, 40),
        ("ops", 2, 12),
        ("finance", 1, 6),
    ]
    assert debt.score == 58
    assert built.project.debt(kind="documentation", owner="Ops").score == 12
    assert built.project.debt(kind="documentation", owner="nobody").score == 40


def test_fail_over_fails_only_above_the_score_and_still_reports(built):
    asked = ("debt", "--kind", "documentation", "--fail-over")
    passed, failed = built.cli(*asked, 58), built.cli(*asked, 57, "--json")
    assert (passed.exit_code, failed.exit_code) == (0, 1)
    assert "Debt scores 58, in 6 of 7 tables." in passed.stdout
    assert json.loads(failed.stdout)["tables"][0]["items"][0]["kind"] == "documentation"
    assert "58, which is over 57" in failed.stderr


def test_what_is_hidden_hides_what_is_yet_to_be_built_from_it(modelled, built):
    def seen(shop):
        survey = narrowed(shop.project.survey_debt(), lambda name, tags: name != "raw.refunds", bool)
        return {table.name for table in report(survey).tables}

    assert seen(built) - seen(modelled) >= {"marts.spare", "marts.spare_copy"}
    assert "raw.refunds" not in seen(built) and "raw.stock" in seen(modelled)


def test_a_misspelt_filter_cannot_pass_the_check(built):
    result = built.cli("debt", "--owner", "finanse", "--fail-over", 0)
    assert result.exit_code == 2 and "Did you mean 'finance'?" in result.stderr
    with pytest.raises(UsageError, match="not a kind of debt"):
        built.project.debt(kind="docs")


def test_freshness_debt_is_paid_by_the_commands_that_it_gives(shop):
    shop.source(fresh_within="1d", late_days=0)  # or a run would fill the skipped day
    for n in (1, 2, 3):
        shop.deliver(n, (n, 10))
    shop.run(1)
    assert statuses(shop.run(3, 4)) == "pw"
    shop.source(fresh_within="1d", late_days=0, key=["id"])
    found = owed(shop, "raw.orders", kind="freshness")
    assert set(found) == {"late", "waiting_days", "skipped_days", "older_code"}
    shop.deliver(4, (4, 10))
    for problem in ("waiting_days", "skipped_days", "older_code"):
        assert follow(shop, found[problem]).exit_code == 0
    assert set(owed(shop, "raw.orders", kind="freshness")) == {"late"}


def test_findings_are_debt_until_their_days_are_rebuilt_and_quote_no_value(shop):
    shop.source(quarantine_up_to="50%")
    total = expect("column_sum_to_be_between", column="amount", max_value=1000)
    shop.suite("raw.orders", total, at_most("id", 100, severity="warning"))
    shop.deliver(1, (77771, 10, "x"), header="id,amount,colour")
    shop.deliver(2, (2, 10), (3, "x77772"))
    shop.deliver(3, (4, 77773))
    shop.deliver(4, (5, 77774))
    assert statuses(shop.run(1, 4)) == "pphh"
    shop.approve(3)

    found = owed(shop, "raw.orders", kind=["quality", "schema"])
    assert {problem: item.message for problem, item in found.items()} == {
        "held_days": "Holds 1 day (2024-01-04), by expect_column_sum_to_be_between on amount",
        "approved": "Failed expect_column_sum_to_be_between on amount on 1 day (2024-01-03), and was approved",
        "warnings": "Has warnings on 1 day (2024-01-01), from expect_column_values_to_be_between on id",
        "quarantined_rows": "Has 1 recent row in quarantine",
        "unknown_columns": "Is delivered with 1 column that its contract lacks: colour",
        "no_key": "Nothing checks that its rows are unique",
    }
    assert "7777" not in repr(found)
    assert statuses(shop.run(1)) == "u"
    assert "warnings" in owed(shop, "raw.orders")

    for n in range(1, 5):
        shop.deliver(n, (n, 10))
    shop.run(1, 4)
    assert set(owed(shop, "raw.orders", kind=["quality", "schema"])) == {"no_key"}


def test_a_table_that_nothing_builds_is_debt(copy):
    (copy.root / "dbt_project/models/marts/spare_copy.sql").unlink()
    found = owed(copy, "marts.spare_copy")
    assert set(found) == {"abandoned"}
    assert follow(copy, found["abandoned"]).exit_code == 0


def test_unused_tables_feed_nothing_that_is_queried_exposed_or_read_outside(copy):
    def unused():
        return [found.table for found in copy.project.debt().unused]

    database, long_ago = Database(copy.project.settings), datetime.now(UTC).date() - timedelta(40)
    idle = ["marts.spare", "marts.spare_copy", "raw.refunds", "raw.stock"]
    assert (unused(), list(copy.project.debt().too_new)) == ([], idle)
    copy.in_catalog("update lineage_versions set time = time - 40 * 86400")
    assert unused() == []  # no reads were being counted
    uses.record(database, ["marts.spare_copy"], long_ago)
    assert unused() == idle
    assert copy.project.debt().unused[1].last_queried == long_ago

    copy.rows("from marts.spare")
    assert unused() == ["marts.spare_copy", "raw.stock"]
    copy.model("marts.planned", "select * from {{ ref('spare_copy') }}")
    assert unused() == ["raw.stock"]
    export = {
        "eventType": "COMPLETE",
        "eventTime": f"{day(2)}T00:00:00Z",
        "producer": "https://example.org/exporter",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": "0190b1a0-0000-7000-8000-000000000001"},
        "job": {"namespace": "exports", "name": "stock"},
        "inputs": [{"namespace": f"headwater://{copy.project.settings.name}", "name": "raw.stock"}],
        "outputs": [{"namespace": "s3://exports", "name": "stock"}],
    }
    copy.project.import_events([export])
    assert unused() == []
    assert {t.name: t.reach.tables for t in copy.project.debt().tables}["raw.stock"] == 1


def test_a_trained_model_owes_no_key_or_check(shop):
    settings = "materialized='regression', meta={'model': {'model_type': 'linear_reg', 'label': 'y'}}"
    shop.model("marts.fit", "{{ config(" + settings + ") }} select 1 as x, 2 as y")
    assert set(owed(shop, "marts.fit")) == {"no_owner", "no_description"}
