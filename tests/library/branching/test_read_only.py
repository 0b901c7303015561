"""With only read rights, a preview keeps its branch in the checkout, and production is left as it was."""

import os
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from headwater.project.errors import Refused, TransientError
from headwater.state import snapshots
from headwater.state.database import Database
from tests.library.branching.building import build
from tests.library.servers import SECRET
from tests.library.workspace import daily, day

# File modes do not bind root. They do bind its children once those have lost the capability to override them.
BOUND = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []


def priced(shop, factor):
    shop.job("priced", "raw_orders", f"return raw_orders.withColumn('amount', F.col('amount') * {factor})")


def publish(shop):
    shop.source()
    priced(shop, 1)
    shop.model("marts.lines", daily() + "select _day, id, amount from {{ source('clean', 'priced') }}")
    for n in (1, 2, 3):
        shop.deliver(n, (n, n))
    shop.run(1, 2)


def amounts(shop, branch=None):
    return sorted(shop.project.sql("from marts.lines", branch=branch)["amount"].to_pylist())


@pytest.fixture
def elsewhere(shop, tmp_path, monkeypatch):
    """The folder of a production that lies outside the checkout."""
    folder = tmp_path / "production"
    folder.mkdir()
    shop.environment = {
        "HEADWATER_LAKE": f"{folder}/lake",
        "HEADWATER_DATABASE": f"sqlite:///{folder}/catalog.db",
    }
    for name, value in shop.environment.items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("is_in_use", [False, True])
def test_a_read_only_folder(shop, elsewhere, is_in_use):
    def headwater(*arguments, bound=BOUND):
        command = [*bound, sys.executable, "-m", "headwater", *arguments]
        done = subprocess.run(command, cwd=shop.root, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def files():
        return {path: path.read_bytes() for path in elsewhere.rglob("*") if path.is_file()}

    shop.source()
    shop.deliver(1, (1, 7))
    with closing(Database(shop.project.settings)) as other:
        if not is_in_use:
            other.close()
        assert headwater("run", "shop", "--date", str(day(1)), bound=[])[0] == 0
        assert (elsewhere / "catalog.db-wal").exists() == is_in_use
        subprocess.run(["chmod", "-R", "a-w", elsewhere], check=True)
        before = None if is_in_use else files()  # closing a file would end this process's locks on it
        shop.job("doubled", "raw_orders", "return raw_orders.withColumn('amount', F.col('amount') * 2)")
        status, said = headwater("preview", "--branch", "ci")
        assert (status, "clean.doubled" in said) == (0, True), said
        assert headwater("sql", "select amount from clean.doubled", "--branch", "ci", "--format", "csv") == (
            0,
            "amount\n14\n",
        )
        assert "ci (private)" in headwater("branches")[1]
        assert before in (None, files())
    subprocess.run(["chmod", "-R", "u+w", elsewhere], check=True)


@pytest.mark.slow
def test_a_read_only_role_and_s3(shop, postgres, s3, monkeypatch):
    url = postgres.new_database()
    shop.environment = {"HEADWATER_DATABASE": url, "HEADWATER_LAKE": s3.new_lake(), **s3.environment}
    for name, value in shop.environment.items():
        monkeypatch.setenv(name, value)
    publish(shop)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"create role looker login password '{SECRET}'")
        connection.execute("grant select on all tables in schema public to looker")
    shop.environment["HEADWATER_DATABASE"] = url.replace("//shop:", "//looker:")
    monkeypatch.setattr(s3, "fails", lambda method, path: method not in ("GET", "HEAD"))
    priced(shop, 10)
    assert build(shop)[0].is_private
    assert amounts(shop, "change") == [10, 20]
    assert shop.project.diff("marts.lines", branch="change", key="id").counts.changed == 2
    assert shop.project.why("marts.lines", "id = 1", branch="change").records == 1
    assert [branch.name for branch in shop.project.branches()] == ["change"]
    with pytest.raises(Refused, match="right to write"):
        shop.project.promote("other")


def test_a_private_branch_follows_production_and_cannot_be_promoted(shop, monkeypatch):
    def build_privately():
        with monkeypatch.context() as patch:
            patch.setattr(snapshots, "is_writable", lambda url: False)
            return build(shop)[0]

    publish(shop)
    priced(shop, 10)
    files, first = shop.lake_files(), build_privately()
    assert (amounts(shop, "change"), amounts(shop), shop.lake_files()) == ([10, 20], [1, 2], files)
    kept = {path.parts[-5] for path in shop.root.glob(".headwater/branches/*/lake/tables/**/*.parquet")}
    assert kept == {"priced", "lines"}
    assert "raw.orders.amount" in shop.cli("lineage", "marts.lines.amount", "--branch", "change").output
    with pytest.raises(Refused, match="only read rights"):
        shop.project.promote("change")

    priced(shop, 1)
    shop.run(3)
    priced(shop, 10)
    assert (build_privately().run_id, amounts(shop, "change")) == (first.run_id, [10, 20, 30])
    shop.project.maintain(retention="0")
    assert build_privately().run_id != first.run_id  # the release that it began on has expired
    assert amounts(shop, "change") == [10, 20, 30]

    build(shop)
    assert [branch.is_private for branch in shop.project.branches()] == [False]
    shop.project.promote("change")
    assert amounts(shop) == [10, 20, 30]


def test_a_write_during_an_unlocked_read_is_noticed(shop, elsewhere):
    settings = shop.project.settings
    Database(settings).close()
    with (
        pytest.raises(TransientError, match="changed while"),
        snapshots.snapshot(settings.database),
        closing(Database(settings)) as database,
        database.transaction() as connection,
    ):
        connection.exec_driver_sql("insert into known values ('key', zeroblob(100000))")
