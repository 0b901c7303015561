"""Looking changes nothing: a command that reads, run in an edited checkout, alters nothing that others see."""

import shutil

import pytest
import yaml

from tests.library.workspace import day

LOOKS = [
    ("status",),
    ("check",),
    ("debt",),
    ("search", "people"),
    ("lineage", "marts.people"),
    ("impact", "raw.orders", "--date", day(1)),
    ("repair", "raw.orders", "--date", day(1), "--dry-run", "--force"),
    ("maintain", "--dry-run"),
    ("forget", "raw.orders", "--where", "id = 1", "--dry-run"),
    ("access",),
]


def tag(shop, table_tags=(), **columns):
    notes = [{"name": name, "config": {"tags": tags}} for name, tags in columns.items()]
    model = {"name": "people", "config": {"tags": list(table_tags)}, "columns": notes}
    shop.write("dbt_project/models/people.yml", yaml.safe_dump({"models": [model]}))


def masked(shop):
    (seen,) = shop.project.access(tables="marts.people")
    return seen.masked


def recorded(shop):
    tables = ("declared_tags", "catalog_entries", "lineage_builds", "events", "outcomes", "documents")
    return {name: sorted(shop.in_catalog(f"select * from {name}"), key=repr) for name in tables}


@pytest.mark.slow
def test_only_a_run_takes_a_tag_off_for_everyone(shop, new_workspace, monkeypatch):
    shop.source()
    shop.model("marts.people", "select id, amount from {{ source('raw', 'orders') }}")
    tag(shop, ["restricted"], amount=["pii"])
    shop.deliver(1, (1, 5))
    shop.run(1)
    checkout, settings = new_workspace(), shop.project.settings
    shutil.copytree(shop.root, checkout.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".headwater"))
    monkeypatch.setenv("HEADWATER_DATABASE", settings.database)
    monkeypatch.setenv("HEADWATER_LAKE", str(settings.lake))
    checkout.environment = shop.environment
    tag(checkout, amount=[], id=["pii"])

    before = recorded(shop)
    for look in LOOKS:
        assert checkout.cli(*look).exit_code == 0
        assert (look, masked(shop), recorded(shop)) == (look, ("amount",), before)
    assert masked(checkout) == ("id", "amount")

    checkout.project.crawl()
    assert masked(shop) == ("id", "amount")
    checkout.run(1)
    assert masked(shop) == masked(checkout) == ("id",)
