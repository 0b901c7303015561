"""A project and lake that the released version made open whole, and run on, under today's code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pyiceberg.catalog import load_catalog

from tests.library.maintenance.damaging import harm
from tests.library.released import history
from tests.library.workspace import Workspace, day

pytestmark = [pytest.mark.slow, pytest.mark.needs("git")]

RELEASED = "da37bcf011b1619db29cfe46818762e0e67da4b5"
ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The workspace that the released code made, and what that code read from it."""
    folder = tmp_path_factory.mktemp("released")
    if subprocess.run(["git", "cat-file", "-e", RELEASED], cwd=ROOT, capture_output=True).returncode:
        pytest.skip(
            f"This copy's git history lacks {RELEASED[:7]}. In a shallow clone, `git fetch --unshallow`."
        )
    code, seen = folder / "code", folder / "seen.json"
    subprocess.run(["git", "archive", "--output", folder / "code.tar", RELEASED], cwd=ROOT, check=True)
    code.mkdir()
    subprocess.run(["tar", "-xf", folder / "code.tar"], cwd=code, check=True)

    # The history imports the test helpers by today's path, and must get the released ones.
    (code / "tests/library").mkdir()
    shutil.copy(code / "tests/workspace.py", code / "tests/library")

    made = Workspace(folder / "shop")
    shutil.rmtree(made.root)  # the released code writes the project's files too
    environment = os.environ | made.environment | {"PYTHONPATH": f"{code / 'src'}{os.pathsep}{code}"}
    done = subprocess.run(
        [sys.executable, history.__file__, made.root, seen], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.strip()).is_relative_to(code)
    return made, json.loads(seen.read_text())


@pytest.fixture
def seen(released):
    return released[1]


@pytest.fixture
def shop(shop, released, monkeypatch):
    shop.become_copy_of(released[0])
    monkeypatch.setenv("TILL", history.till(shop))
    return shop


def by_day(shop, column, table, date="_day"):
    return dict(shop.rows(f"select day({date}), {column} from {table}"))


def status_of(result, n):
    return next(outcome.status for outcome in result.days if outcome.day == day(n))


def test_it_reads_as_it_did_before_and_after_maintain(shop, seen):
    assert history.observe(shop) == seen
    assert [pipeline.older_code for pipeline in shop.project.status().pipelines] == [{}, {}]
    assert shop.cli("check").exit_code == 0
    shop.project.maintain()
    assert history.observe(shop) == seen
    catalog = load_catalog("headwater", type="sql", uri=shop.project.settings.database)
    assert len(catalog.load_table("raw.orders").scan().to_arrow()) == len(seen["tables"]["raw.orders"])


def test_its_published_days_are_unchanged_and_its_held_days_stay_held(shop):
    before = shop.tables()
    result = shop.run(1, 7)
    assert [status_of(result, n) for n in range(1, 8)] == ["unchanged"] * 4 + ["held", "held", "unchanged"]
    assert result.release is None
    assert shop.run(1, 4, pipeline="web").release is None
    assert shop.tables() == before


def test_its_next_days_publish_and_its_held_days_can_be_approved(shop):
    history.deliver_orders(shop, 8)
    history.deliver_rest(shop, 8, (3, history.ERASED, "back"))
    assert status_of(shop.run(8), 8) == "published"
    sales = {1: 2100, 2: 200, 3: 9800, 4: 400, 7: 700, 8: 800}
    assert by_day(shop, "cents", "marts.sales") == sales
    assert shop.column("from marts.total") == [14_000]
    assert shop.rows("select id, tier from raw.customers") == [(1, "t8"), (2, "new")]

    history.deliver_visits(shop, 5)
    assert status_of(shop.run(5, pipeline="web"), 5) == "published"
    assert shop.rows("select id, price from raw.clicks") == [(1, 1.5), (2, 1.5), (3, 1.5), (4, 1.5), (5, 2.5)]
    assert shop.project.push("clicks", [{"id": 1, "price": "1.5"}], day=day(1), key="batch-1").repeated

    for n in (5, 6):
        assert status_of(shop.approve(n), n) == "published"
    sales |= {5: 500, 6: 10_100}
    assert by_day(shop, "cents", "marts.ledger", "booked_on") == sales
    assert by_day(shop, "cents", "marts.two_days") == {n: sales[n] + sales.get(n - 1, 0) for n in sales}
    assert by_day(shop, "cents", "marts.traffic") == {n: sales[n] for n in range(1, 6)}
    assert by_day(shop, "(rate, staff)", "marts.priced") == {n: (n, 1 if n < 4 else 4) for n in sales}
    versions = by_day(shop, "tier", "snapshots.tiers where id = 1", "dbt_valid_from")
    assert versions == {n: f"t{n}" for n in sales}
    assert shop.rows("from marts.total, marts.paid") == [(sum(sales.values()), sum(sales))]


def test_its_kept_deliveries_rebuild_it_after_all_else_has_expired(shop, seen):
    before = shop.tables()
    shutil.rmtree(shop.root / "landing")
    shop.project.maintain(retention="0d")
    assert shop.tables() == before
    assert shop.project.sql("from marts.total", as_of="opening").to_pylist() == [{"cents": 1300}]
    assert shop.project.sql("from marts.total", held=day(6)).to_pylist() == [{"cents": 22_600}]
    assert len(shop.project.rebuild_training_set("spring").to_arrow()) == len(seen["training set"])
    for pipeline in ("shop", "web"):
        assert shop.run(1, 4, pipeline=pipeline, force=True).release
    assert shop.tables() == before


def test_it_can_be_rolled_back_and_have_a_person_erased(shop):
    shop.project.forget("orders", "customer = 2")
    assert shop.column("from marts.total") == [1700]
    assert shop.rows("from quarantine.raw_orders") == []
    shop.project.rollback("opening")
    assert by_day(shop, "cents", "marts.sales") == {1: 100, 2: 200}
    assert shop.column("select id from raw.customers") == [1, 2]


def test_verify_finds_it_whole_and_mends_its_tables(shop, seen):
    assert shop.project.verify().damage == ()
    harm(shop, r"\.parquet$")
    assert [damage for damage in shop.project.verify(mend=True).damage if not damage.mended] == []
    assert history.observe(shop) == seen


def test_days_that_sail_built_unchecked_are_named_until_they_are_rebuilt(shop):
    before = shop.rows("select _day, id, cents from clean.orders")
    lines = shop.cli("status").output.splitlines()
    (at,) = (
        n for n, line in enumerate(lines) if "clean.orders was built on Sail with *(bigint, bigint)" in line
    )
    assert shop.cli(*lines[at + 1].partition("headwater ")[2].split()).exit_code in (0, 3)
    assert "built on Sail" not in shop.cli("status").output
    assert shop.rows("select _day, id, cents from clean.orders") == before
