"""Acknowledged rows are named by `status` when their contract no longer takes them."""

import json

import pytest

from tests.library.workspace import day


@pytest.fixture
def pushed(shop):
    shop.source(push=True)
    for n in (1, 2):
        shop.project.push("orders", [{"id": n}], day=day(n))
    shop.run(1)
    assert shop.project.status().stranded == {}
    return shop


def rename(shop, old, new):
    (shop.root / f"sources/shop/{old}.yml").rename(shop.root / f"sources/shop/{new}.yml")


def test_a_renamed_contract_names_its_rows_until_they_are_run(pushed):
    rename(pushed, "orders", "sales")
    assert json.loads(pushed.cli("status", "--json").stdout)["stranded"] == {"raw.orders": ["2024-01-02"]}
    assert "raw.orders no longer takes pushes" in pushed.cli("status").output
    rename(pushed, "sales", "orders")
    pushed.run(2)
    rename(pushed, "orders", "sales")
    assert (pushed.project.status().stranded, pushed.column("select id from raw.orders")) == ({}, [1, 2])


def test_a_contract_that_now_reads_files_names_them_too(pushed):
    pushed.source()
    assert pushed.project.status().stranded == {"raw.orders": (day(2),)}


def test_dropping_the_table_gives_them_up(pushed):
    rename(pushed, "orders", "sales")
    assert pushed.cli("drop", "raw.orders").exit_code == 0
    assert pushed.project.status().stranded == {}
