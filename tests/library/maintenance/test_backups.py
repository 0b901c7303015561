"""The commands of docs/backups.md, as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.library.lake.test_iceberg import assert_agree
from tests.library.servers import find_initdb
from tests.library.workspace import at_most, statuses

pytestmark = pytest.mark.slow

BACK_UP, RESTORE, DUMP, LOAD, MOVE = re.findall(
    r"```sh\n(.*?)```", (Path(__file__).parents[3] / "docs/backups.md").read_text(), re.DOTALL
)


@pytest.fixture(autouse=True)
def _on_its_own(shop, monkeypatch):
    shop.environment = {}
    for name in ("HEADWATER_DATABASE", "HEADWATER_LAKE"):
        monkeypatch.setenv(name, "")


def follow(script, shop, programs=Path(sys.executable).parent):
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", script], cwd=shop.root, env={**os.environ, "PATH": path}, check=True)


def fill(shop):
    """Days 1 and 2 are published and 3 is held, and their files are gone."""
    shop.source()
    shop.suite("raw.orders", at_most("amount", 100))
    shop.model("marts.total", "select sum(amount) as total from {{ source('raw', 'orders') }}")
    for n, amount in ((1, 1), (2, 2), (3, 500)):
        shop.deliver(n, (n, amount))
        shop.run(n)
    shutil.rmtree(shop.root / "landing")
    return shop.tables()


def assert_whole(shop, tables):
    assert shop.tables() == tables
    for table in tables:
        assert_agree(shop, table)
    assert statuses(shop.run(1, 2)) + statuses(shop.approve(3)) == "uup"
    assert shop.column("from marts.total") == [503]
    shop.project.rollback(1)
    assert shop.column("from marts.total") == [1]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_backup_is_restored(shop, elsewhere):
    tables, still_open = fill(shop), shop.project
    still_open.releases()  # so that SQLite keeps its log beside the database
    for _ in range(2):
        follow(BACK_UP, shop)
    shop.approve(3)
    del still_open
    if elsewhere:
        shutil.rmtree(shop.root / ".headwater")
        shop.root = shop.root.rename(shop.root.with_name("elsewhere"))
    follow(RESTORE, shop)
    assert_whole(shop, tables)


def test_a_dump_is_restored(shop, postgres, monkeypatch):
    programs = Path(find_initdb()).resolve().parent
    monkeypatch.setenv("HEADWATER_DATABASE", postgres.new_database())
    tables = fill(shop)
    follow(DUMP, shop, programs)
    monkeypatch.setenv("HEADWATER_DATABASE", postgres.new_database())
    follow(LOAD, shop, programs)
    assert_whole(shop, tables)


def test_a_project_is_moved(shop):
    tables = fill(shop)
    follow(MOVE, shop)
    shop.root = shop.root.with_name("moved")
    assert_whole(shop, tables)


def test_the_files_are_moved_to_s3(shop, s3, monkeypatch):
    tables, lake = fill(shop), s3.new_lake()
    s3.files.put(f"{shop.root}/.headwater/lake/", lake, recursive=True)
    shutil.rmtree(shop.root / ".headwater/lake")
    for name, value in {**s3.environment, "HEADWATER_LAKE": lake}.items():
        monkeypatch.setenv(name, value)
    assert shop.project.maintain().repointed == ("marts.total", "raw.orders")
    assert_whole(shop, tables)
