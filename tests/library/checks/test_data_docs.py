"""Data Docs show each day's results, and nothing that is masked or hidden from anyone."""

import re

import pytest

from headwater.project.errors import UsageError
from tests.library.workspace import at_most, expect

SCRIPT = "<script>alert(1)</script>"


def pages(index):
    found = index.parent.rglob("*.html")
    return {path.relative_to(index.parent).as_posix(): path.read_text(encoding="utf-8") for path in found}


@pytest.mark.slow
def test_the_site(shop, monkeypatch):
    shop.source(
        columns={"id": "bigint", "amount": "bigint", "pay": {"type": "bigint", "tags": ["pii"]}}, key=["id"]
    )
    shop.deliver(1, (1, 5, 1), header="id,amount,pay")
    shop.deliver(2, (2, 4321, 918273), header="id,amount,pay")
    on_pay = {"row_condition": "pay != 564738", "condition_parser": "pandas"}
    checks = [
        expect("table_columns_to_match_ordered_list", column_list=["id", "amount", "pay"]),
        expect("column_max_to_be_between", column="pay", max_value=736251),
        expect("column_values_to_not_be_null", column="id", **on_pay),
        expect("column_values_to_not_be_in_set", column="id", value_set=[SCRIPT, -1]) | {"notes": SCRIPT},
        expect("table_row_count_to_equal", value=1) | {"description": SCRIPT},
        at_most("amount", 50, row_condition='col("id") > 0', condition_parser="great_expectations"),
    ]
    shop.suite("raw.orders", *checks, expect("column_max_to_be_between", column="amount", max_value=777))
    shop.run(1, 2)
    limit = expect("column_max_to_be_between", column="amount", max_value=888)
    shop.suite("raw.orders", *checks, limit, expect("column_to_exist", column=SCRIPT))
    monkeypatch.setenv("HEADWATER_SHOW_PII", "1")

    site = pages(shop.project.data_docs())
    good, bad = (site[f"validations/raw/orders/2024-01-0{n}/latest/result.html"] for n in (1, 2))
    assert re.search(r"\bSucceeded\b", good) and not re.search(r"\bSucceeded\b", bad)
    assert "777" in bad and "4,321" in bad.replace("4321", "4,321") and "1 row failed" in bad
    assert "888" in site["expectations/raw/orders.html"]
    assert "validations/raw/orders/2024-01-02/latest/result.html" in site["index.html"]
    text = "".join(site.values()).replace(",", "")
    assert [word for word in ("918273", "736251", "564738", SCRIPT, "Traceback") if word in text] == []

    shop.write("access.yml", "policies:\n  - {roles: [viewer], mask: [amount]}\n")
    site = pages(shop.project.data_docs(first="2024-01-02"))
    assert len(site) == 3 and "4321" not in "".join(site.values()).replace(",", "")

    shop.write("access.yml", "policies:\n  - {roles: [viewer], datasets: [raw.orders], access: hidden}\n")
    assert shop.cli("data-docs", "--out", shop.root / "site").exit_code == 0
    site = pages(shop.root / "site/index.html")
    assert list(site) == ["index.html"] and "raw.orders" not in site["index.html"]
    with pytest.raises(UsageError, match="holds other files"):
        shop.project.data_docs(shop.root / "sources")
