"""Fails when an upgrade of DuckDB changes its parse tree, after which queries would list every day's files."""

from datetime import date

import duckdb
import pytest

from headwater._compat.duckdb import DateFilter, date_filters

SECOND, FIFTH = date(2026, 3, 2), date(2026, 3, 5)


@pytest.mark.parametrize(
    ("rest", "first", "last"),
    [
        ("where _day = '2026-03-02'", SECOND, SECOND),
        ("where _day >= date '2026-03-02' and _day < '2026-03-05' and n = 1", SECOND, FIFTH),
        ("where _day between '2026-03-02' and today()", SECOND, None),
        ("where _day in ('2026-03-05', '2026-03-02')", SECOND, FIFTH),
        ("where _day in ('2026-03-05', today())", None, None),
        ("where _day = '2026-03-02' or n = 1", None, None),
        ("o semi join raw.stores using (n) where o._day <= '2026-03-05'", None, FIFTH),
    ],
)
def test_a_filter_bounds_the_days(rest, first, last):
    with duckdb.connect() as connection:
        found = list(date_filters(connection, f"from raw.orders {rest}", "_day"))
    assert found == [DateFilter("raw.orders", first, last)]
