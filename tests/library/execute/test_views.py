"""A reader of a daily view sees only days that its gate has seen."""

import pytest

from tests.library.workspace import at_most, statuses

pytestmark = pytest.mark.slow

VIEW = "{{ config(materialized='view', event_time='_day') }}"
BOTH = VIEW + " union all ".join(
    f"select _day, amount from {{{{ source('raw', '{name}') }}}}" for name in ("orders", "refunds")
)


def test_a_view_over_two_pipelines_shows_a_day_once_both_have_it(shop):
    shop.source()
    shop.source("refunds", pipeline="support")
    shop.model("staging.money", BOTH)
    shop.model("marts.total", "select sum(amount) from {{ ref('money') }}")
    shop.suite("staging.money", at_most("amount", 100))
    for n, amount in ((1, 10), (2, 999), (3, 30)):
        shop.deliver(n, (n, amount))
        shop.deliver(n, (n, -1), name="refunds")
    shop.run(1, pipeline="support")
    assert statuses(shop.run(1, 3)) == "ppp"
    assert (shop.days("staging.money"), shop.column("from marts.total")) == ([1], [9])
    assert statuses(shop.run(2, 3, pipeline="support")) == "hp"
    assert (shop.days("staging.money"), shop.column("from marts.total")) == ([1, 3], [38])
    assert statuses(shop.approve(2, pipeline="support")) == "p"
    assert (shop.days("staging.money"), shop.column("from marts.total")) == ([1, 2, 3], [1036])


def test_a_new_view_is_gated_on_the_days_published_before_it(shop):
    shop.source()
    for n, amount in ((1, 999), (2, 20)):
        shop.deliver(n, (n, amount))
    shop.run(1)
    shop.model("staging.orders", VIEW + "from {{ source('raw', 'orders') }}")
    shop.suite("staging.orders", at_most("amount", 100))
    assert statuses(shop.run(2)) == "h"
