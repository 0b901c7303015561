"""Publishing a day rebuilds, in the same release, whatever read it or read its absence."""

import pytest

from tests.library.workspace import daily, rebuilt, statuses

pytestmark = pytest.mark.slow

WINDOW = "return raw_orders.agg(F.sum('amount').alias('total'), F.lit(day).alias('_day'))"


@pytest.fixture
def windowed(shop):
    shop.source()
    shop.job("window", "raw_orders, day", WINDOW, lookback_days=2)
    shop.model("marts.total", "select sum(total) from {{ source('clean', 'window') }}")
    for n in (1, 3, 4, 5):
        shop.deliver(n, (n, 1))
    assert statuses(shop.run(1, 5)) == "pwppp"
    return shop


def test_a_late_day_rebuilds_the_windows_that_found_it_absent(windowed):
    windowed.deliver(2, (2, 10))
    assert rebuilt(windowed.run(2)) == {"raw.orders": 1, "clean.window": 3, "marts.total": 1}
    assert windowed.rows("select day(_day), total from clean.window") == [
        (1, 1),
        (2, 11),
        (3, 12),
        (4, 12),
        (5, 3),
    ]
    assert windowed.column("from marts.total") == [39]


def test_a_forced_day_rebuilds_its_readers(windowed):
    assert rebuilt(windowed.run(1, force=True)) == {"raw.orders": 1, "clean.window": 2, "marts.total": 1}


def test_a_model_that_reads_itself_follows_a_correction(shop):
    shop.source()
    earlier = "{% if is_incremental() %} + coalesce((select max(total) from {{ this }}), 0) {% endif %}"
    shop.model(
        "marts.running",
        daily()
        + f"select _day, sum(amount) {earlier} as total from {{{{ source('raw', 'orders') }}}} group by 1",
    )
    for n in (1, 2, 3):
        shop.deliver(n, (n, 1))
    shop.run(1, 3)
    shop.deliver(1, (1, 10))
    shop.run(1)
    assert shop.column("select total from marts.running") == [10, 11, 12]


def test_a_daily_tables_reading_does_not_grow_with_history(shop, monkeypatch):
    from headwater.state import partitions

    shop.source(late_days=1)
    shop.job("window", "raw_orders, day", WINDOW, lookback_days=1)
    fetch, fetched = partitions.between, []
    monkeypatch.setattr(partitions, "between", lambda *span: fetched.extend(found := fetch(*span)) or found)
    monkeypatch.setattr("headwater.lake.iceberg.writing._DAYS_PER_MANIFEST", 2)
    monkeypatch.setattr("headwater.execute.profiling.BASELINE_DAYS", 2)
    monkeypatch.setattr("headwater.execute.row_estimates.BASELINE_DAYS", 2)
    monkeypatch.setattr("headwater.execute.checkers.learned.BASELINE_DAYS", 2)
    counts = []
    for n in range(1, 13):
        shop.deliver(n, (n, 1))
        fetched.clear()
        shop.run(n)
        counts.append(len(fetched))
    assert max(counts[8:]) == max(counts[2:6]) > 0
