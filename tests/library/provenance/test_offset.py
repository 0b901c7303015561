"""A row that OFFSET picks rests on the rows that were skipped to reach it."""

import pytest

from tests.library.provenance.test_why import ORDERS, records

SECOND = f"select amount from {ORDERS} order by amount limit 1 offset 1"
MODELS = {"plain": SECOND, "nested": f"select ({SECOND}) as amount"}


@pytest.mark.slow
def test_the_skipped_rows_are_listed(shop):
    shop.source()
    shop.deliver(1, (1, 30), (2, 10), (3, 20))
    for name, sql in MODELS.items():
        shop.model(f"marts.{name}", sql)
    shop.run(1)
    for name in MODELS:
        why = shop.project.why(f"marts.{name}", "amount = 20")
        assert (records(why), why.exact) == ([f"orders/01#{n}" for n in (1, 2, 3)], False)
