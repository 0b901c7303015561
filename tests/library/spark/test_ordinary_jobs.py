"""Most ordinary jobs stay on Sail, and give Apache Spark's rows there."""

import inspect
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.library.spark import ordinary_jobs
from tests.library.spark.engines import FAILED, UNLISTED, Engines

pytestmark = [pytest.mark.slow, pytest.mark.needs("java")]


def tables(folder):
    random, start = Random(1), datetime(2024, 3, 9, tzinfo=UTC)

    def some(count, *values, kind=None):
        return pa.array([random.choice([*values, None]) for _ in range(count)], kind)

    prices = [Decimal(random.randrange(1, 10**5)) / 100 for _ in range(40)]
    orders = {
        "order_id": some(200, *range(150)),
        "customer_id": some(200, *range(25)),
        "store": some(200, "Köln", "Lyon", "Oslo", "Bern", "Graz"),
        "status": some(200, "paid", "shipped", "cancelled"),
        "quantity": some(200, 1, 2, 3, 12, kind=pa.int32()),
        "price": some(200, *prices, kind=pa.decimal128(12, 2)),
        "discount": some(200, 0.0, 0.05, 0.1, 0.15),
        "ordered_at": some(200, *(start + timedelta(minutes=97 * n) for n in range(60))),
        "updated_at": pa.array([start + timedelta(seconds=n) for n in random.sample(range(10**6), 200)]),
        "ship_date": some(200, "2024-03-11", "2024-02-29"),
        "amount_text": some(200, "19.99", "5", " 0.125"),
        "tags": some(200, [], ["gift"], ["gift", "sale"]),
    }
    customers = {
        "customer_id": pa.array(range(20)),
        "name": some(20, " Ann ", "Zoë", "Bob"),
        "email": some(20, "Ann@Example.org ", "zoë@example.org"),
        "country": some(20, "de", "FR"),
        "phone": some(20, "+49 (30) 1234", "555-0100"),
        "born": some(20, date(1969, 7, 20), date(2000, 2, 29)),
        "is_active": some(20, True, False),
    }
    for name, columns in (("orders", orders), ("customers", customers)):
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
        yield folder / f"{name}.parquet"


def test_at_least_fifteen_of_twenty_stay_on_sail(tmp_path):
    engines, left = Engines(*tables(tmp_path)), {}
    jobs = dict(inspect.getmembers(ordinary_jobs, inspect.isfunction))
    for name, job in jobs.items():
        if (found := engines.on_sail(job)) in (UNLISTED, FAILED):
            left[name] = str(engines.why)
        else:
            assert found.rows, name
            assert found == engines.on_spark(job), name
    print(left)
    assert len(jobs) == 20
    assert len(left) <= 5, left
