import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import headwater
from headwater.extensions.search import index
from headwater.state import entries
from tests.library.catalog.searching import Catalog, table


@pytest.fixture
def catalog(tmp_path):
    found = Catalog(tmp_path / "one", table("a.apples"), table("a.pears"))
    assert found.names("*") == ["a.apples", "a.pears"]
    return found


def full_refresh(catalog):
    return [result.name for result in headwater.open(catalog.root).search("*").results]


def copy_records(source, target):
    with source.database.transaction() as one, target.database.transaction() as other:
        one.connection.driver_connection.backup(other.connection.driver_connection)


def test_only_what_changed_is_indexed_and_what_is_dropped_disappears(catalog, monkeypatch):
    indexed, document = [], index.document
    monkeypatch.setattr(index, "document", lambda entry: indexed.append(entry.name) or document(entry))
    catalog.supply(table("a.apples"), table("a.plums"))
    assert full_refresh(catalog) == catalog.names("*") == ["a.apples", "a.plums"]
    assert indexed == ["a.plums"]


def test_it_follows_a_restore_though_the_changes_numbers_are_the_same(catalog, tmp_path):
    backup = Catalog(tmp_path / "backup")
    copy_records(catalog, backup)
    catalog.supply(table("a.plums"))
    assert catalog.names("*") == ["a.plums"]
    copy_records(backup, catalog)
    catalog.supply(table("a.figs"))
    assert catalog.names("*") == ["a.figs"]


def test_it_follows_a_swap_for_another_database(catalog, tmp_path):
    copy_records(Catalog(tmp_path / "other", table("a.apples"), table("a.figs")), catalog)
    assert catalog.names("*") == ["a.apples", "a.figs"]


def test_another_format_is_built_again(catalog, monkeypatch):
    document = index.document
    monkeypatch.setattr(index, "FORMAT", "next")
    monkeypatch.setattr(index, "document", lambda entry: document(table(entry.name.upper())))
    assert full_refresh(catalog) == ["A.APPLES", "A.PEARS"]


@pytest.mark.parametrize("files", ["state.json", "meta.json", "*.idx", "*.store", "*.term"])
@pytest.mark.parametrize("damage", ["removed", "emptied", "cut short"])
def test_a_damaged_index_is_built_again(catalog, files, damage):
    (path,) = (catalog.project.settings.state / "search").rglob(files)
    content = path.read_bytes()
    path.unlink()
    if damage != "removed":
        path.write_bytes(content[: len(content) // 2 if damage == "cut short" else 0])
    assert full_refresh(catalog) == ["a.apples", "a.pears"]


def test_its_folder_may_be_deleted_under_a_server(catalog):
    shutil.rmtree(catalog.project.settings.state / "search")
    catalog.supply(table("a.figs"))
    assert catalog.names("*") == ["a.figs"]


def test_a_crash_while_indexing_loses_nothing(catalog):
    catalog.supply(table("a.figs"))
    code = (
        "import os, headwater; from headwater.extensions.search import index; "
        "index.document = lambda entry: os._exit(9); headwater.open().search('figs')"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=catalog.root).returncode == 9
    assert catalog.names("*") == ["a.figs"]


@pytest.mark.slow
def test_many_may_search_and_supply_at_once(catalog):
    def work(n):
        entries.supply(catalog.database, f"origin {n}", [table(f"b.t{n}")])
        if n % 6 == 0:
            command = [sys.executable, "-m", "headwater", "search", f"name:t{n}"]
            return subprocess.check_output(command, cwd=catalog.root, text=True).split()[:1]
        return catalog.names(f"name:t{n}")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(18))) == [[f"b.t{n}"] for n in range(18)]
    assert len(catalog.names("*", limit=100)) == 20


def test_it_follows_postgresql_and_takes_votes_and_uses_from_it(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("HEADWATER_DATABASE", postgres.new_database())
    catalog = Catalog(tmp_path, table("a.figs"), table("b.figs"))
    catalog.project.vote("figs", "table:b.figs", "ada", thumb=1)
    assert catalog.names("figs") == ["b.figs", "a.figs"]
    catalog.supply(table("a.figs"), table("c.figs"))
    catalog.use("c.figs", 5)
    assert catalog.names("figs") == ["c.figs", "a.figs"]
