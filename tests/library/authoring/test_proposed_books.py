"""Workbooks and odd JSON load under the contracts that `new source` writes for them."""

import pytest

from headwater.project.errors import HeadwaterError
from tests.library.authoring.test_proposals import scaffold
from tests.library.ingest.reading import read
from tests.library.ingest.test_formats import as_workbook
from tests.library.ingest.test_workbooks import WITH_SUBTOTAL, book, with_sums


def proposed_rows(shop, content, suffix):
    contract = scaffold(shop, content, suffix=suffix)
    settings = {name: contract[name] for name in ("sheet", "footer") if name in contract}
    result = read(shop, content, contract["columns"], f"in.{suffix}", **settings)
    assert result.problems == []
    return contract, result.rows


def test_the_fullest_sheet_is_named(shop):
    content = as_workbook([["About"], ["Made by us"]], [["id", "n"], [1, 2], [3, 4]])
    contract, rows = proposed_rows(shop, content, "xlsx")
    assert (contract["sheet"], rows) == ("Sheet1", [(1, 2), (3, 4)])


def test_sheets_that_may_be_versions_of_one_table_are_not_chosen_among(shop):
    with pytest.raises(HeadwaterError, match="--sheet"):
        scaffold(shop, as_workbook([["id"], [1], [2]], [["id"], [2]]), suffix="xlsx")


def test_a_merged_header_names_the_columns(shop):
    content = book([["Shop", "Sales"], [None, "Q1", "Q2"], ["a", 1, 2]], ["A1:A2", "B1:C1"])
    contract, rows = proposed_rows(shop, content, "xlsx")
    assert (list(contract["columns"]), rows) == (["shop", "sales_q1", "sales_q2"], [("a", 1, 2)])


def test_subtotals_are_named_in_the_footer(shop):
    contract, rows = proposed_rows(shop, with_sums(*WITH_SUBTOTAL), "xlsx")
    assert (contract["footer"], [row[2] for row in rows]) == (["Northern"], [10, 20, 5])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('{"E": 1, "e": "a"}\n{"E": 2}', [(1, "a"), (2, None)]),
        ('{"userId": 1, "UserID": 2}', [(1, 2)]),
        ('{"id": 1}\n{"ID": 2}', [(1,), (2,)]),
        ('{"k": {"p": 1, "P": 2}}', [({"p": 1, "p_2": 2},)]),
        ('{"a\\ud83d": 1, "k": {"b\\udc00": 2}}', [(1, {"b_udc00": 2})]),
    ],
)
def test_json_keys(shop, content, rows):
    assert proposed_rows(shop, content, "jsonl")[1] == rows
