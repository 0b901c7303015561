"""A row is put down to its own file, whichever files a filter skips and whatever its columns are called."""

import pytest

from tests.library.provenance.test_why import ORDERS, records
from tests.library.workspace import Workspace, day

WATERMARK = "{% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}"
MODELS = {
    "later": f"select id, amount from {ORDERS} where _day > date '{day(1)}'",
    "viewed": f"select id, amount from {{{{ ref('stg_orders') }}}} where _day <> date '{day(1)}'",
    "appended": f"{{{{ config(materialized='incremental') }}}} select _day, id from {ORDERS} {WATERMARK}",
    "recent": f"{{{{ config(materialized='incremental') }}}} select _day, id from {ORDERS} "
    f"{{% if is_incremental() %}} where _day >= date '{day(2)}' and id not in (select id from {{{{ this }}}}) {{% endif %}}",
}
DUCKDBS_NAMES = ("filename", "file_index", "file_row_number")


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """Order 32 is the second record of day 3."""
    shop = Workspace(tmp_path_factory.mktemp("why") / "shop")
    shop.source()
    shop.model("staging.stg_orders", f"select _day, id, amount from {ORDERS}")
    for name, sql in MODELS.items():
        shop.model(f"marts.{name}", sql)
    for n in (1, 2, 3):
        shop.deliver(n, *((10 * n + record, 5) for record in range(1, n + 1)))
    assert shop.run(1, 3).settled
    return shop


@pytest.mark.slow
@pytest.mark.parametrize("table", ["raw.orders", "staging.stg_orders", *(f"marts.{n}" for n in MODELS)])
def test_backward(orders, table):
    for order, expected in ((22, "orders/02#2"), (33, "orders/03#3")):
        why = orders.project.why(table, f"id = {order}")
        assert (records(why), why.exact) == ([expected], True)


@pytest.mark.slow
def test_forward(orders):
    why = orders.project.why("raw.orders", f"_day > date '{day(2)}' and id = 32", forward=True)
    assert (records(why), why.exact) == (["orders/03#2"], True)
    fed = {step.table: [row["id"] for row in step.values] for step in why.steps}
    assert fed == {
        name: [32] for name in ("raw.orders", "staging.stg_orders", *(f"marts.{n}" for n in MODELS))
    }


def test_columns_with_the_names_of_duckdbs_own_mislead_neither_merge_nor_why_nor_forget(shop):
    shop.source(columns=dict.fromkeys(("id", *DUCKDBS_NAMES), "bigint"), load="merge", key=["id"])
    for n, rows in enumerate((["1,0,0,0"], ["2,0,0,0", "3,0,0,0"], ["2,7,7,7"]), 1):
        shop.deliver(n, *rows, header=",".join(("id", *DUCKDBS_NAMES)))
    assert shop.run(1, 3).settled
    assert shop.rows("select id, filename from raw.orders") == [(1, 0), (2, 7), (3, 0)]
    assert records(shop.project.why("raw.orders", "id = 3")) == ["orders/02#2"]
    shop.project.forget("orders", "id = 2", reason="asked", user="ada")
    assert shop.column("select id from raw.orders") == [1, 3]
