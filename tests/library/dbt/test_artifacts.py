"""A run leaves manifest.json and run_results.json for the tools that read them."""

import json

import pytest
from dbt.artifacts.schemas.manifest import WritableManifest
from dbt.artifacts.schemas.run import RunResultsArtifact

from tests.library.workspace import daily, day, statuses

pytestmark = pytest.mark.slow


def results(shop):
    path = shop.root / "dbt_project/target/run_results.json"
    RunResultsArtifact.validate(json.loads(path.read_text()))
    found = RunResultsArtifact.read_and_check_versions(str(path)).results
    return {result.unique_id.replace("twice.", "").split(".")[2]: result for result in found}


def test_a_run_in_stages_leaves_valid_artifacts_without_secrets(shop, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2hunter2")
    shop.source()
    shop.deliver(1, (1, 10))
    shop.deliver(2, (2, ""), (3, ""))
    shop.model("marts.sales", daily() + "select _day, id, amount from {{ source('raw', 'orders') }}")
    shop.model(
        "marts.signed",
        "{{ config(meta={'key': env_var('API_TOKEN')}) }} select md5('{{ env_var('API_TOKEN') }}') as signature",
    )
    shop.dbt_tests("sales", id=["unique"], amount=["not_null"])
    shop.model("marts.twice", "select amount * 2 as amount from {{ source('raw', 'orders') }}")
    given = "{input: \"source('raw', 'orders')\", rows: [{amount: 2}]}"
    shop.write(
        "dbt_project/models/units.yml",
        f"unit_tests: [{{name: doubles, model: twice, given: [{given}], expect: {{rows: [{{amount: 4}}]}}}}]",
    )
    target = shop.root / "dbt_project/target"

    staged = shop.project.stage("shop", "dbt", day(1), day(2))
    assert not target.exists()
    assert statuses(shop.run(1, 2, resume=staged.run_id)) == "ph"

    found = results(shop)
    assert {name: (result.status, result.failures) for name, result in found.items()} == {
        "sales": ("success", None),
        "twice": ("success", None),
        "doubles": ("pass", 0),
        "signed": ("success", None),
        "unique_sales_id": ("pass", 0),
        "not_null_sales_amount": ("fail", 2),
    }
    assert '"raw"."orders"' in found["sales"].compiled_code
    assert [timing.name for timing in found["sales"].timing] == ["compile", "execute"]
    assert found["not_null_sales_amount"].execution_time > 0
    manifest = WritableManifest.read_and_check_versions(str(target / "manifest.json"))
    assert {result.unique_id for result in found.values()} <= {*manifest.nodes, *manifest.unit_tests}
    assert not any("hunter2" in path.read_text() for path in target.iterdir())

    written = (target / "manifest.json").stat().st_ino
    shop.deliver(3, (4, 40))
    shop.run(3)
    assert results(shop)["not_null_sales_amount"].status == "pass"
    assert (target / "manifest.json").stat().st_ino == written


def test_what_follows_a_failed_model_is_skipped(shop):
    shop.source()
    shop.deliver(1, (1, 10))
    shop.model("marts.broken", "select error('private ' || id) as id from {{ source('raw', 'orders') }}")
    shop.model("marts.after", "from {{ ref('broken') }}")
    shop.dbt_tests("after", id=["unique"])

    assert statuses(shop.run(1)) == "h"

    found = results(shop)
    assert {name: result.status for name, result in found.items()} == {
        "broken": "error",
        "after": "skipped",
        "unique_after_id": "skipped",
    }
    assert "private" not in found["broken"].message
