from datetime import UTC, date, datetime

import pandas as pd
import pytest

from headwater.project.errors import HeadwaterError, StepError, UsageError
from headwater.testing.jobs import job_caller
from tests.library.workspace import day


@pytest.fixture
def call(shop, tmp_path_factory):
    shop.source()

    def call(*arguments, **inputs):
        with job_caller(shop.root, tmp_path_factory.mktemp("job")) as run_job:
            return run_job(*arguments, **inputs)

    return call


def test_it_gives_the_rows_that_a_run_gives(shop, call):
    shop.job("totals", "raw_orders", "return raw_orders.groupBy('id').agg(F.sum('amount').alias('total'))")
    rows = call("totals", day=day(1), raw_orders=pd.DataFrame({"id": [2, 1, 1], "amount": [None, 3, 4]}))
    assert not (shop.root / ".headwater").exists()
    shop.deliver(1, "2,", (1, 3), (1, 4))
    shop.run(1)
    assert rows == shop.project.sql("from clean.totals order by id").to_pylist()


def test_inputs_have_the_contracts_types_in_the_projects_zone(shop, call):
    shop.write("headwater.yml", "timezone: Asia/Tokyo")
    lines = {"type": "list", "items": {"type": "struct", "columns": {"n": "integer"}}}
    shop.source(columns={"at": "timestamp", "lines": lines, "extra": "json"})
    shop.job("same", "raw_orders", "return raw_orders")
    (row,) = call(
        "clean.same", raw_orders=[{"at": "2024-01-01 09:00", "lines": [{"n": 1}], "extra": {"a": 1}}]
    )
    assert row == {
        "at": datetime(2024, 1, 1, tzinfo=UTC),
        "lines": [{"n": 1}],
        "extra": '{"a":1}',
        "_day": date(2000, 1, 1),
        "_row_id": 1,
    }


def test_a_job_may_read_another_jobs_table_and_earlier_days(shop, call):
    shop.job("doubled", "raw_orders", "return raw_orders.withColumn('twice', F.col('amount') * 2)")
    shop.job("recent", "clean_doubled", "return clean_doubled.select('twice', '_day')", lookback_days=1)
    given = [{"twice": 2, "_day": day(1)}, {"twice": 4}]
    assert call("recent", day=day(2), clean_doubled=given) == [{"twice": 4, "_day": day(2)}]
    assert call("recent", day=day(2), clean_doubled=pd.DataFrame({"twice": ["a"]}))[0]["twice"] == "a"
    assert call("recent") == []


def test_what_sail_is_not_trusted_with_goes_to_spark(shop, call, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))  # it has no Java
    shop.job("hashed", "raw_orders", "return raw_orders.select(F.hash('id').alias('h'))")
    with pytest.raises(HeadwaterError, match="must run on Apache Spark"):
        call("hashed")


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("smae", {}, "Did you mean 'same'"),
        ("same", {"raw_order": []}, "Did you mean 'raw_orders'"),
        ("same", {"raw_orders": [{"amuont": 1}]}, "Did you mean 'amount'"),
        ("same", {"raw_orders": [{"id": 1}, {"id": "x"}]}, "Row 2 of raw.orders"),
        ("same", {"raw_orders": [{"id": 1.5}]}, "id takes whole numbers"),
        ("same", {"raw_orders": {"id": 1}}, "a list of dicts"),
        ("same", {"raw_orders": [{"_day": day(1)}]}, "Name the day to build"),
    ],
)
def test_a_mistake_in_the_test_is_named(shop, call, name, inputs, message):
    shop.job("same", "raw_orders", "return raw_orders")
    with pytest.raises(UsageError, match=message):
        call(name, **inputs)


def test_a_job_that_a_run_would_refuse_fails(shop, call):
    shop.job("dayless", "raw_orders", "return raw_orders.drop('_day')", lookback_days=1)
    with pytest.raises(StepError, match="must return the date column _day"):
        call("dayless", raw_orders=[{"id": 1}])
