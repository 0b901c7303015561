"""Who sees a branch, and who does not until it is promoted."""

import json

import pytest

from headwater.access.rights import Access
from headwater.lake import branches
from headwater.lineage.tags import Tags
from headwater.project.errors import Refused, UsageError
from headwater.project.policies import Person, Policies, Policy
from tests.library.branching.building import build
from tests.library.workspace import daily

ORDERS = "{{ source('raw', 'orders') }}"
PRIVATE = {"id": "bigint", "amount": {"type": "bigint", "tags": ["pii"]}}


def priced(shop, columns):
    shop.model("marts.priced", daily() + f"select _day, id, {columns} from {ORDERS}")


def published(shop, **contract):
    shop.source(key=["id"], **contract)
    priced(shop, "id * 2 as price")
    shop.model("marts.seen", "select id, price from {{ ref('priced') }}")
    shop.deliver(1, (1, 701))
    shop.deliver(2, (2, 702))
    shop.run(1, 2)


def edit(shop):
    priced(shop, "amount * 10 as price")
    shop.model("marts.added", "{{ config(materialized='table') }} select id, price from {{ ref('priced') }}")


def test_readers_see_a_branch_only_when_they_name_it(shop):
    published(shop)
    edit(shop)
    build(shop)
    project = shop.project

    def prices(table, **state):
        return sorted(project.sql(f"from {table}", **state)["price"].to_pylist())

    assert (prices("marts.seen"), prices("marts.seen", branch="change")) == ([2, 4], [7010, 7020])
    assert project.table("marts.added", branch="change").to_arrow().num_rows == 2
    for table, counts in {"priced": (2, 2), "seen": (2, 2), "added": (2, 0)}.items():
        found = project.diff(f"marts.{table}", branch="change").counts
        assert (found.added, found.removed) == counts
    assert project.diff("marts.priced", 1, branch="change", key="id").counts.columns == {"price": 2}
    assert "to the branch change" in shop.cli("diff", "marts.priced", "--branch", "change").output
    assert "7010" in shop.cli("sql", "from marts.added", "--branch", "change").output

    assert "amount" not in shop.cli("lineage", "marts.priced.price").output
    assert "raw.orders.amount" in shop.cli("lineage", "marts.added.price", "--branch", "change").output
    down = ("lineage", "raw.orders.amount", "--down")
    assert "marts.added" in shop.cli(*down, "--branch", "change").output
    assert "marts" not in shop.cli(*down).output

    why = project.why("marts.added", "price = 7020", column="price", branch="change")
    assert [(file.table, file.columns) for file in why.files] == [("raw.orders", ("amount",))]
    fed = project.why("raw.orders", "id = 1", forward=True, branch="change")
    assert "marts.added" in [step.table for step in fed.steps]
    assert (
        "of the branch change"
        in shop.cli("why", "marts.seen", "--where", "id = 1", "--branch", "change").output
    )

    for state, message in [
        ({"branch": "chnage"}, "Did you mean 'change'"),
        ({"branch": ""}, "No branch"),
        ({"branch": "change", "as_of": 1}, "not both"),
        ({"branch": "change", "held": "2024-01-01"}, "not both"),
    ]:
        with pytest.raises(UsageError, match=message):
            project.sql("select 1", **state)


def test_nothing_else_sees_it_until_it_is_promoted(shop):
    shop.write(
        "openlineage.yml", f"transport: {{type: file, log_file_path: {shop.root}/sent.jsonl, append: true}}"
    )
    published(shop)
    log, results = shop.root / "sent.jsonl", shop.root / "dbt_project/target/run_results.json"

    def seen():
        shared = "lineage_names lineage_edges lineage_versions iceberg_tables declared_tags catalog_entries table_uses"
        tables = {name: shop.in_catalog(f"select * from {name}") for name in shared.split()}
        return shop.project.events(), tables, log.read_text(), results.read_text()

    before = seen()
    shop.model("marts.tried", "{{ config(materialized='table') }} select id from {{ ref('priced') }}")
    build(shop)
    (shop.root / "dbt_project/models/marts/tried.sql").unlink()
    edit(shop)
    branch, _ = build(shop)
    shop.project.sql("from marts.priced", branch="change")
    assert seen() == before
    with pytest.raises(UsageError, match="No run has read or written"):
        shop.project.lineage("marts.added")

    shop.project.promote("change")
    stored = shop.project.events()[len(before[0]) :]
    sent = [json.loads(line) for line in log.read_text().removeprefix(before[2]).splitlines()]
    steps = [(event["job"]["name"], event["eventType"]) for event in sent]
    assert steps == [(event["job"]["name"], event["eventType"]) for event in stored]
    assert [(event["inputs"], event["outputs"]) for event in sent] == [
        (e["inputs"], e["outputs"]) for e in stored
    ]
    assert (steps[0], steps[-1]) == (("run.branch", "START"), ("run.branch", "COMPLETE"))
    assert sent[-1]["run"]["runId"] == branch.run_id
    assert {("dbt.marts.added", "COMPLETE"), ("publish.promotion", "COMPLETE")} <= set(steps)
    assert ("dbt.marts.tried", "COMPLETE") not in steps
    assert "marts.added" in shop.cli("lineage", "raw.orders.amount", "--down").output
    assert "added" in results.read_text()
    assert "marts.added" in shop.cli("search", "added").output


def test_a_dropped_branch_leaves_no_event(shop):
    published(shop)
    count = "select (select count(*) from events), (select count(*) from lineage_builds)"
    before = shop.in_catalog(count)
    edit(shop)
    build(shop)
    shop.project.drop_branch("change")
    assert shop.in_catalog(count) == before


def test_what_a_branch_derives_is_masked_there_alone(shop):
    published(shop, columns=PRIVATE)
    edit(shop)
    build(shop)
    settings, lake = shop.project.settings, shop.project._lake
    for table in ("marts.priced", "marts.added"):
        assert "7010" not in shop.cli("diff", table, "--branch", "change").output
        why = shop.cli("why", table, "--where", "id = 1", "--column", "price", "--branch", "change", "--json")
        assert (why.exit_code, "7010" in why.output) == (0, False)
    assert Tags(settings, lake.database).of_columns("marts.priced", ["price"]) == {"price": set()}
    database = branches.load(lake.database, "change")[1].draft(lake).lake.database
    hiding = Policies(policies=(Policy(datasets=("raw.orders",), access="hidden"),))
    assert not Access(settings, database, hiding, Person("ada")).sees("marts.added")


def test_a_tag_that_only_the_branch_has_masks_in_any_checkout(shop):
    published(shop)
    edit(shop)
    shop.source(key=["id"], columns=PRIVATE)
    build(shop)
    shop.source(key=["id"])
    (shop.root / ".headwater/unrecorded_tags.json").unlink()
    assert "7010" not in shop.cli("diff", "marts.added", "--branch", "change").output
    assert Tags(None, shop.project._lake.database).of_table("raw.orders") == set()


def test_an_untagging_unmasks_nothing_until_it_is_promoted(shop):
    published(shop, columns=PRIVATE)
    shop.source(key=["id"])
    edit(shop)
    build(shop)
    priced(shop, "amount as price")
    with pytest.raises(Refused):
        shop.project.promote("change")
    assert "7010" not in shop.cli("diff", "marts.added", "--branch", "change").output
    edit(shop)
    shop.project.promote("change")
    assert "7010" in shop.cli("diff", "marts.added", 1).output
