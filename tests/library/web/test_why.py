"""From a table's rows to the records behind one."""

import re
from html import unescape

import pytest


def test_a_cell_leads_to_its_record_and_no_private_value_is_shown(client, served):
    viewer = client("viewer")
    (order, contact), *_ = served.rows("select id, contact from marts.sales where _day = '2024-01-02'")
    rows = viewer.html(f"tables/marts.sales/rows?day=2024-01-02&column=id&value={order}")
    (link,) = re.findall(r'href="([^"]*/why[^"]*column=cents)"', rows)
    why = viewer.html(unescape(link))
    assert rows.count("why?</b></a>") == 1
    assert "landing/orders/2024-01-02.csv" in why and "cents = amount * 100" in why and "for amount" in why
    assert contact not in rows + why + viewer.html(unescape(link).replace("=cents", "=contact"))
    assert viewer.get(f"tables/marts.sales/rows?column=contact&value={contact}").status_code == 400
    assert "No row matches" in viewer.html("tables/marts.sales/rows?column=id&value=' or true --")


PRIVATE = {"type": "text", "tags": ["pii"]}


def why_of_the_first_row(viewer, table):
    link = re.search(r'href="([^"]*/why[^"]*)"', viewer.html(f"tables/{table}/rows?day=2024-01-01"))[1]
    return link, viewer.html(unescape(link))


@pytest.mark.slow
def test_private_values_show_neither_under_an_old_name_nor_in_a_link_or_an_error(client, shop, monkeypatch):
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.project.settings.root))
    shop.source(columns={"id": "bigint", "phone": PRIVATE})
    shop.model("staging.numbers", "select id, phone::bigint as phone from {{ source('raw', 'orders') }}")
    shop.model("marts.counted", "select count(id) as n from {{ ref('numbers') }}")
    shop.deliver(1, (1, "+44 7700 900123"), header="id,phone")
    shop.run(1)
    viewer = client("viewer")
    link, _ = why_of_the_first_row(viewer, "raw.orders")
    (key,) = shop.column("select hash(id, _day, _row_id) from raw.orders")
    assert f"row={key}" in link
    assert (
        "900123"
        not in why_of_the_first_row(viewer, "marts.counted")[1]
        + viewer.get("tables/staging.numbers/rows").text
    )

    shop.source(columns={"id": "bigint", "mobile": PRIVATE | {"aliases": ["phone"]}})
    shop.model("staging.numbers", "select id from {{ source('raw', 'orders') }}")
    shop.deliver(2, (2, "1"), header="id,mobile")
    assert shop.run(2).settled
    assert "900123" not in why_of_the_first_row(viewer, "raw.orders")[1]


@pytest.mark.slow
def test_rows_that_look_alike_each_lead_to_their_own_records(client, shop, monkeypatch):
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    shop.source(columns={"id": "bigint", "email": PRIVATE})
    for name, kind, select in (
        ("people", "table", "email, count(*) as n"),
        ("prices", "view", "id::double / 4 as price, count(*) as n"),
        ("ones", "table", "1 as one"),
    ):
        grouped = "" if name == "ones" else "group by 1"
        config = f"{{{{ config(materialized='{kind}') }}}}"
        shop.model(
            f"marts.{name}", f"{config} select {select} from {{{{ source('raw', 'orders') }}}} {grouped}"
        )
    shop.deliver(1, *((n, f"zq7-{n}@example.org") for n in range(6)), header="id,email")
    shop.run(1)
    viewer = client("viewer")

    def answers(table):
        links = re.findall(r'href="([^"]*/why[^"]*)"><b>', viewer.html(f"tables/{table}/rows"))
        return [viewer.text(unescape(link)) for link in links]

    for table in ("marts.people", "marts.prices"):
        pages = answers(table)
        assert sorted(re.search(r"Record (\d) ", page)[1] for page in pages) == list("123456")
        assert not any("zq7" in page or "At most" in page for page in pages)
    assert "At most 6 records" in answers("marts.ones")[0]
