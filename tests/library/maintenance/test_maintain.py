"""`maintain` frees what nothing needs, and nothing else."""

import json
import time
from datetime import timedelta

import pytest

from headwater.lake.store import Lake
from headwater.maintenance import expiry
from headwater.project.errors import UsageError
from tests.library.lake.test_iceberg import assert_agree
from tests.library.workspace import at_most, day, rebuilt, statuses


@pytest.fixture
def corrected(shop):
    """Releases 1 to 3 are three versions of day 1."""
    shop.source()
    for amount in (1, 2, 3):
        shop.deliver(1, (1, amount))
        shop.run(1)
    return shop


def kinds(shop):
    """How many Parquet files and deliveries the lake has."""
    names = shop.lake_files()
    return sum(name.endswith(".parquet") for name in names), sum(
        name.startswith("deliveries/") for name in names
    )


def published_days_ago(shop, *ages):
    for number, age in enumerate(ages, 1):
        shop.in_catalog(
            f"update releases set published = {time.time() - age * 86_400} where number = {number}"
        )


def plant(shop, path):
    lake = Lake(shop.project.settings)
    with lake.storage.workspace() as folder:
        (folder / "file").write_text("left over")
        lake.put(folder / "file", path)


def test_a_release_is_kept_for_thirty_days_after_it_was_replaced(corrected):
    assert corrected.project.maintain().swept_files == 0
    published_days_ago(corrected, 400, 31, 29)
    assert corrected.project.maintain().expired == (1,)
    assert kinds(corrected) == (2, 2)
    assert [release.expired for release in corrected.project.releases()] == [False, False, True]
    corrected.write("headwater.yml", "retention: 7d")
    assert corrected.project.maintain().expired == (2,)
    published_days_ago(corrected, 400, 400, 400)
    assert corrected.project.maintain().kept == (3,)
    assert_agree(corrected, "raw.orders")


def test_a_tag_keeps_a_release_with_its_deliveries_until_it_is_removed(corrected):
    corrected.cli("tag", "audit", 1)
    assert corrected.project.maintain(retention="0").kept == (1, 3)
    assert kinds(corrected) == (2, 2)
    assert "audit" in corrected.cli("releases").stdout
    corrected.cli("tag", "audit", "--remove")
    assert corrected.project.maintain(retention="0").expired == (1,)
    assert kinds(corrected) == (1, 1)


@pytest.mark.parametrize("name", ["12", "latest", "2024-01-01", "two words", ""])
def test_a_tag_cannot_be_taken_for_anything_else(corrected, name):
    with pytest.raises(UsageError, match="cannot be a tag"):
        corrected.project.tag(name)


def test_a_tag_is_not_moved_silently(corrected):
    corrected.project.tag("audit", 1)
    with pytest.raises(UsageError, match="already the tag of release 1"):
        corrected.project.tag("audit")


def test_a_dry_run_says_what_the_real_one_does(corrected):
    files = corrected.lake_files()
    planned = json.loads(corrected.cli("maintain", "--retention", "0", "--dry-run", "--json").stdout)
    assert corrected.lake_files() == files
    assert not any(release.expired for release in corrected.project.releases())
    done = json.loads(corrected.cli("maintain", "--retention", "0", "--json").stdout)
    assert planned == {**done, "dry_run": True}
    sizes = {name: len(content) for name, content in corrected.lake_files().items()}
    assert done["swept_bytes"] == sum(map(len, files.values())) - sum(sizes.values()) > 0
    assert {layer["name"]: layer["bytes"] for layer in done["layers"]} == {
        "raw": sum(size for name, size in sizes.items() if name.startswith("tables/raw/")),
        "deliveries": sum(size for name, size in sizes.items() if name.startswith("deliveries/")),
    }


def test_kept_bytes_and_held_days_outlive_their_files(corrected):
    corrected.suite("raw.orders", at_most("amount", 100))
    corrected.deliver(2, (2, 500))
    corrected.run(2)
    for file in corrected.root.glob("landing/orders/*"):
        file.unlink()
    corrected.project.maintain(retention="0")
    assert corrected.project.sql("from raw.orders", held=day(2)).num_rows == 2
    assert statuses(corrected.approve(2)) + statuses(corrected.run(1, force=True)) == "pp"
    assert corrected.column("select amount from raw.orders") == [3, 500]


def test_orphans_go_and_strangers_files_stay(corrected):
    strangers = {"tables/raw/orders/metadata/v1.json", "tables/raw/orders/data/theirs.parquet", "notes.txt"}
    before = set(corrected.lake_files())
    for path in (
        *strangers,
        f"tables/raw/orders/data/{'a' * 16}/data_0.parquet",
        f"deliveries/aa/{'a' * 64}",
    ):
        plant(corrected, path)
    corrected.project.maintain()
    assert set(corrected.lake_files()) == before | strangers


@pytest.mark.slow
def test_a_run_between_its_tasks_keeps_its_files_and_its_release(corrected):
    corrected.deliver(2, (2, 5))
    run_id = corrected.project.stage("shop", "ingest", day(2)).run_id
    corrected.deliver(1, (1, 4))
    corrected.run(1)
    (corrected.root / f"landing/orders/{day(2)}.csv").unlink()
    assert corrected.project.maintain(retention="0").kept == (3, 4)
    assert statuses(corrected.run(2, resume=run_id)) + statuses(corrected.run(2, force=True)) == "pp"
    assert corrected.column("select amount from raw.orders") == [4, 5]


def test_a_run_that_nobody_resumed_is_given_up_and_starts_afresh(corrected, monkeypatch):
    corrected.deliver(2, (2, 5))
    run_id = corrected.project.stage("shop", "ingest", day(2)).run_id
    monkeypatch.setattr(expiry, "STAGED_RUNS_LAST", timedelta())
    assert corrected.project.maintain().abandoned_runs == 1
    assert kinds(corrected) == (3, 3)
    assert statuses(corrected.run(2, resume=run_id)) == "p"


def test_at_every_step_of_a_run(corrected):
    corrected.source("refunds")
    corrected.deliver(2, (2, 5))
    corrected.deliver(2, (2, 6), name="refunds")
    project, rounds = corrected.project, []
    project.progress = lambda step: rounds.append(corrected.project.maintain(retention="0"))
    project.run("shop", day(2))
    assert [done.abandoned_runs for done in rounds] == [0, 0, 0]
    assert corrected.column("select amount from raw.orders union all select amount from raw.refunds") == [
        3,
        5,
        6,
    ]


@pytest.mark.slow
def test_compaction_changes_no_row_and_makes_nothing_stale(shop):
    shop.source(load="merge", key=["id"])
    shop.job("copy", "raw_orders", "return raw_orders.select('id', 'amount')")
    for n in range(1, 8):
        shop.deliver(n, (10 - n, n))
    shop.run(1, 6)
    before = shop.project.sql("from raw.orders")
    done = shop.project.maintain()
    assert [(table.table, table.files, table.into) for table in done.compacted] == [("raw.orders", 6, 1)]
    assert shop.project.sql("from raw.orders") == before
    assert_agree(shop, "raw.orders")
    assert shop.project.maintain().release is None
    assert shop.run(1, 6).release is None
    shop.project.maintain(retention="0")
    shop.deliver(7, (9, 70))
    assert rebuilt(shop.run(7))["raw.orders"] == 1
    shop.deliver(2, (8, 20))
    shop.run(2)
    assert shop.column("select amount from raw.orders") == [3, 4, 5, 6, 20, 70]


def test_an_empty_lake_and_a_bad_retention(shop):
    assert "Expired 0 releases" in shop.cli("maintain").stdout
    refused = shop.cli("maintain", "--retention", "soon")
    assert (refused.exit_code, "not a length of time" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_expiry_leaves_a_whole_table_its_baseline(shop):
    shop.source()
    shop.model("marts.all", "select id, amount from {{ source('raw', 'orders') }}")
    for n in range(1, 10):
        shop.deliver(n, *((n * 1000 + i, 10 + (i * 7 + n) % 50) for i in range(200)))
        shop.run(n)
    shop.project.maintain(retention="0")
    shop.model(
        "marts.all", "select id, if(id % 2 = 0, amount, null) as amount from {{ source('raw', 'orders') }}"
    )
    assert statuses(shop.run(9)) == "h"
