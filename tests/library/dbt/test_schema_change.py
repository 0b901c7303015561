"""A daily model with `on_schema_change='fail'`."""

import pytest

from tests.library.workspace import daily, errors, statuses

STRICT = daily() + "{{ config(on_schema_change='fail') }} select _day, %s from {{ source('raw', 'orders') }}"


@pytest.mark.slow
def test_other_columns_hold_the_day_until_the_run_is_forced(shop):
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, 10))
    shop.model("marts.lines", STRICT % "id, amount")
    assert statuses(shop.run(1)) == "p"
    for columns in ("id", "id, amount, 1 as added", "id, amount::text as amount"):
        shop.model("marts.lines", STRICT % columns)
        (error,) = errors(shop.run(2))
        assert "on_schema_change is 'fail'" in error.message
    shop.model("marts.lines", STRICT % "id, amount, 1 as added")
    assert statuses(shop.run(2, force=True)) == statuses(shop.run(3)) == "p"
    assert shop.rows("select id, added from marts.lines") == [(1, 1), (2, 1), (3, 1)]
