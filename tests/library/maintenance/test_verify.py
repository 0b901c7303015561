"""`verify` finds every lost or damaged file, and `--mend` gives each release its rows back."""

import json
import shutil

import pytest

from tests.library.lake.test_iceberg import assert_agree
from tests.library.maintenance.damaging import (
    TEN,
    flip,
    harm,
    lose,
    other_amount,
    paths,
    rewrite,
    truncate,
    without_checksums,
)
from tests.library.maintenance.forgetting import contents, kept
from tests.library.workspace import Workspace, at_most, daily, day, expect, statuses

SHARES = """
from headwater.tracking import track

def model(dbt, session):
    return track(dbt.source("raw", "stock")).groupby("id", as_index=False).agg(total=("amount", "sum"))
"""
TOTAL = "select sum(amount) * {} as amount from {{{{ source('raw', 'orders') }}}}"


def every_release(shop):
    return {number: contents(shop, number) for number in kept(shop)}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Every kind of table, with a corrected day, a tagged release, a compaction and a held day."""
    shop = Workspace(tmp_path_factory.mktemp("verify") / "shop")
    shop.source(quarantine_up_to="70%")
    shop.suite(
        "raw.orders",
        at_most("amount", 100),
        expect("column_sum_to_be_between", column="amount", max_value=50),
    )
    shop.source("stock", load="merge", key=["id"])
    shop.source("rates", {"rate": "bigint"}, load="snapshot", path="landing/rates.csv")
    shop.job("orders", "raw_orders", "return raw_orders")
    shop.model(
        "marts.lines",
        daily() + "select o.*, rate from {{ source('clean', 'orders') }} o, {{ source('raw', 'rates') }}",
    )
    shop.model("marts.total", TOTAL.format(1))
    shop.model(
        "marts.log", "{{ config(materialized='incremental', unique_key='id') }} from {{ ref('lines') }}"
    )
    shop.write("dbt_project/models/marts/shares.py", SHARES)
    shop.write("landing/rates.csv", "rate\n2\n")
    for n in range(1, 7):
        shop.deliver(n, (n, 99 if n == 6 else 5), (10 + n, 500), "x,1")
        shop.deliver(n, (n, n), *([(1, 0)] if n == 2 else []), (20 + n, 1), name="stock")
    shop.run(1, 2)
    shop.project.tag("opening")
    shop.deliver(1, (1, 6))
    assert statuses(shop.run(1, 6)) == "ppppph"
    assert shop.project.maintain().compacted
    return shop


@pytest.fixture
def lake(shop, built):
    shop.become_copy_of(built)
    for _ in range(2):  # points Iceberg's metadata at the copy, and sweeps the old
        shop.project.maintain()
    return shop


@pytest.mark.slow
@pytest.mark.parametrize(("change", "has_checksums"), [(lose, True), (truncate, False)])
def test_every_table_of_every_release_comes_back_from_the_deliveries(lake, change, has_checksums):
    before, held = (
        every_release(lake),
        lake.project.sql("from quarantine.raw_orders order by all", held=day(6)),
    )
    if not has_checksums:
        without_checksums(lake)
    assert lake.project.verify().damage == ()
    shutil.rmtree(lake.root / "landing")
    harmed = harm(lake, "^tables/", change)
    files, found = lake.lake_files(), lake.project.verify()
    assert lake.lake_files() == files
    assert {damage.kind for damage in found.damage} == {"rows", "provenance", "metadata"}
    # A manifest is known only from the list that names it.
    assert {path for path in harmed if not path.endswith(".avro")} <= {damage.path for damage in found.damage}

    assert [damage for damage in lake.project.verify(mend=True).damage if not damage.mended] == []
    assert every_release(lake) == before
    assert lake.project.sql("from quarantine.raw_orders order by all", held=day(6)) == held
    for table in ("raw.orders", "raw.stock", "marts.log"):
        assert_agree(lake, table)
    assert lake.project.why("marts.shares", "id = 2", column="total").exact
    assert statuses(lake.run(1, 5)) == "uuuuu"
    lake.project.maintain()
    assert lake.project.verify().damage == ()


@pytest.mark.slow
def test_one_changed_bit_is_found_in_any_file_of_rows_or_deliveries(lake):
    harmed = harm(lake, r"^deliveries/|\.parquet$", flip)
    assert sorted(damage.path for damage in lake.project.verify().damage) == harmed


def test_the_command(ten):
    assert (ten.cli("verify").exit_code, ten.cli("verify").stdout) == (0, "Checked 5 files: all whole.\n")
    whole = ten.lake_files()
    (rows,), (delivery,) = harm(ten, r"\.parquet$"), harm(ten, "^deliveries/", truncate)
    found = ten.cli("verify")
    assert found.exit_code == 1
    assert f"raw.orders, 2024-01-01, release 1: lost rows\n  {rows}" in found.stdout
    assert "damaged delivery landing/orders/2024-01-01.csv" in found.stdout
    mended = ten.cli("verify", "--mend", "--json")
    document = json.loads(mended.stdout)
    assert (mended.exit_code, document["whole"]) == (0, True)
    assert [(d["path"], d["fault"], d["mended"]) for d in document["damage"]] == [
        (delivery, "damaged", True),
        (rows, "lost", True),
    ]
    assert (whole.items() <= ten.lake_files().items(), len(ten.project.releases())) == (True, 1)


def test_an_empty_lake_is_whole(shop):
    assert shop.cli("verify", "--mend").exit_code == 0


def test_what_has_no_copy_left_is_reported_and_the_rest_is_mended(ten):
    harm(ten, "^deliveries/")
    shutil.rmtree(ten.root / "landing")
    ten.deliver(2, (10, 1))
    ten.run(2)
    harm(ten, r"\.parquet$")
    result = ten.cli("verify", "--mend")
    assert (result.exit_code, "Mended 1 of 3." in result.stdout) == (1, True)
    assert "Not mended: The kept copy of landing/orders/2024-01-01.csv is lost" in result.stdout
    assert (ten.column("select id from raw.orders where _day = '2024-01-02'"), kept(ten)) == ([10], [1, 2])


def test_a_changed_value_in_a_file_with_no_checksum_is_found_by_its_profile(ten):
    without_checksums(ten)
    harm(ten, r"\.parquet$", other_amount)
    found = ten.project.verify(mend=True)
    assert (found.without_checksum, [(d.fault, d.mended) for d in found.damage]) == (1, [("damaged", True)])
    assert (ten.rows("select id, amount from raw.orders"), ten.project.verify().without_checksum) == (TEN, 0)


@pytest.mark.parametrize("name", [r"metadata\.json", r"manifests\.avro", r"\d\.avro"])
@pytest.mark.parametrize("change", [lose, truncate])
def test_iceberg_metadata_is_written_again(ten, name, change):
    ten.write("landing/orders/2024-03-01.csv", "id,amount\n1,5\n")
    ten.project.run("shop", "2024-03-01")
    harmed = harm(ten, f"{name}$", change)
    assert sorted(damage.path for damage in ten.project.verify(mend=True).damage) == harmed
    assert_agree(ten, "raw.orders")
    assert ten.project.verify().damage == ()


def test_a_manifest_that_names_another_file_is_damaged(ten):
    harmed = harm(ten, r"\d\.avro$", lambda content: content.replace(b"data_0", b"data_1"))
    assert [damage.path for damage in ten.project.verify().damage] == harmed


def test_a_change_of_code_that_gives_the_same_bytes_is_no_obstacle(ten):
    harm(ten, r"\.parquet$")
    ten.source(columns={"id": "bigint", "amount": "bigint", "note": {"type": "text", "optional": True}})
    assert (ten.project.verify(mend=True).is_whole, kept(ten)) == (True, [1])


@pytest.mark.slow
@pytest.mark.parametrize("has_checksums", [True, False])
def test_other_code_gives_a_new_release_and_says_so(shop, has_checksums):
    shop.source()
    shop.model("marts.total", TOTAL.format(1))
    shop.deliver(1, (1, 5))
    shop.run(1)
    if not has_checksums:
        without_checksums(shop)
    harm(shop, r"marts/total/.*parquet$")
    shop.model("marts.total", TOTAL.format(2))
    shop.deliver(1, (1, 1000))  # mending takes no new delivery
    result = shop.cli("verify", "--mend")
    assert "Replaced in release 2, perhaps by other rows: its code has changed" in result.stdout
    assert (result.exit_code, shop.column("from marts.total")) == (1, [10])
    shop.model("marts.total", TOTAL.format(1))
    assert shop.project.verify(mend=True).is_whole
    assert [contents(shop, number)["marts.total"] for number in kept(shop)] == [[(5,)], [(10,)]]


@pytest.mark.slow
def test_rows_that_differ_on_each_build_never_pass_for_the_old_ones(shop):
    shop.source()
    shop.model("marts.drawn", "select uuid()::varchar as lot from {{ source('raw', 'orders') }}")
    shop.deliver(1, (1, 5))
    shop.run(1)
    harm(shop, r"marts/drawn/.*parquet$")
    (damage,) = shop.project.verify(mend=True).damage
    assert (damage.mended, damage.replaced_in, "other rows" in damage.note) == (False, 2, True)


@pytest.mark.slow
def test_rows_of_other_code_must_pass_the_gates(ten):
    harm(ten, r"\.parquet$")
    ten.source(columns={"id": "bigint", "amount": {"type": "bigint", "required": True}}, null_values=["7001"])
    (damage,) = ten.project.verify(mend=True).damage
    assert (damage.replaced_in, "2024-01-01 is held" in damage.note, kept(ten)) == (None, True, [1])


@pytest.mark.slow
def test_a_lake_in_s3(shop, s3, monkeypatch):
    for name, value in {**s3.environment, "HEADWATER_LAKE": s3.new_lake()}.items():
        monkeypatch.setenv(name, value)
    shop.environment = {}
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, 7001))
    shop.run(1, 3)
    for path, change in zip(paths(shop, r"\.parquet$"), (lose, truncate, other_amount), strict=True):
        rewrite(shop, path, change)
    for n in (1, 2):
        assert "verify --mend" in shop.cli("sql", f"from raw.orders where _day = '{day(n)}'").stderr
    harm(shop, r"^deliveries/", truncate)
    harm(shop, r"metadata\.json$")
    assert [damage.mended for damage in shop.project.verify(mend=True).damage] == [True] * 7
    assert shop.rows("select id, amount from raw.orders") == [(n, 7001) for n in (1, 2, 3)]
    assert_agree(shop, "raw.orders")
