"""A Parquet time is an instant or a local time, as its writer meant it."""

import io
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.library.ingest.reading import read

TEN = datetime(2024, 5, 1, 10)
IN_UTC, IN_NEW_YORK = TEN.replace(tzinfo=UTC), TEN.replace(hour=14, tzinfo=UTC)
# Spark and Hive store no Arrow schema.
SPARK = {"use_deprecated_int96_timestamps": True, "store_schema": False}
ARROW_INT96 = {"use_deprecated_int96_timestamps": True}


@pytest.fixture
def new_york(shop):
    shop.write("headwater.yml", "name: shop\ntimezone: America/New_York\n")
    return shop


def parquet(values, kind=None, **options):
    file = io.BytesIO()
    pq.write_table(pa.table({"n": [1] * len(values), "at": pa.array(values, kind)}), file, **options)
    return file.getvalue()


def read_times(shop, content, column="timestamp"):
    return read(shop, content, {"at": column, "n": "bigint"}, "in.parquet")


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        (pa.timestamp("us"), SPARK, IN_UTC),
        (pa.timestamp("us", "Asia/Tokyo"), ARROW_INT96, IN_UTC),
        (pa.timestamp("us"), ARROW_INT96, IN_NEW_YORK),
        (pa.timestamp("ns", "Asia/Tokyo"), {}, IN_UTC),
        (pa.timestamp("ms", "UTC"), {"store_schema": False}, IN_UTC),
        (pa.timestamp("ns"), {"store_schema": False}, IN_NEW_YORK),
    ],
)
def test_instants_and_local_times(new_york, kind, options, expected):
    result = read_times(new_york, parquet([TEN, None], kind, **options))
    assert (result.values, result.problems) == ([expected, None], [])


def test_impala_writes_local_times(new_york):
    content = parquet([TEN], **SPARK).replace(b"parquet-cpp-arrow", b"impala-cpp-writer")
    assert read_times(new_york, content).values == [IN_NEW_YORK]


def test_a_columns_own_zone_decides(new_york):
    column = {"type": "timestamp", "timezone": "Europe/Paris"}
    assert read_times(new_york, parquet([TEN], **SPARK), column).values == [IN_UTC.replace(hour=8)]


def test_nested_int96(new_york):
    column = {"type": "list", "items": {"type": "struct", "columns": {"id": "bigint", "at": "timestamp"}}}
    content = parquet([[{"id": 1, "at": TEN}, None], None], **SPARK)
    assert read_times(new_york, content, column).values == [[{"id": 1, "at": IN_UTC}, None], None]


def test_int96_reaches_the_year_9999(new_york):
    content = parquet([TEN.replace(year=9999)], **SPARK)
    assert read_times(new_york, content).values == [IN_UTC.replace(year=9999)]


@pytest.mark.parametrize("options", [SPARK, {}])
def test_nanoseconds_are_not_cut_off(new_york, options):
    content = parquet([1_714_557_600_000_000_001], pa.timestamp("ns", "UTC"), **options)
    assert "finer than a microsecond" in read_times(new_york, content).problems[0]
    assert read_times(new_york, content, "text").values == ["2024-05-01 10:00:00.000000001Z"]
