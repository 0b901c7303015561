"""A table of the values on which engines differ. Its first rows have each value once, and the rest mix them."""

from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

NAN, INF = float("nan"), float("inf")
EDGE_ROWS, ROWS = 24, 160


def _decimals(text):
    return [Decimal(value) for value in text.split()]


def _moments(text):
    return [datetime.fromisoformat(value).replace(tzinfo=UTC) for value in text.split()]


WORDS = [
    "",
    " ",
    "a",
    "A",
    "abc",
    " a b ",
    "a-b-",
    "a%c",
    "ß",
    "İı",
    "é",
    "e\u0301",
    "Привет",
    "ΟΔΟΣ",
    "ǅ",
    "中文",
]
WORDS += ["😀", "\uffff", "a\nc", "\ta\u00a0", "it's \\", "€1,234.50", "ÿµŉ"]
NUMERALS = [
    "0",
    "-0",
    "+7",
    " 12 ",
    "007",
    "1.5",
    "-2.345",
    "1.005",
    "0.00499999999999999",
    "1e3",
    "1.",
    ".5",
    "NaN",
    "1d",
]
NUMERALS += [
    "2147483648",
    "9223372036854775808",
    "-0.0",
    "",
    "0x10",
    "١٢",
    "1,000",
    "9999999999.995",
    "0.1e-99",
]
TIMES = [
    "2024-02-29",
    "2023-02-29",
    "1582-10-10",
    "1969-12-31 23:59:59.5",
    "2024-03-10T02:30:00",
    "9999-12-31 23:59:59",
]
TIMES += [
    "2024-05-01T10:00:00Z",
    "2024-05-01 23:00:00+02:00",
    "2024-5-1",
    "2024",
    "2024-05-01 24:00:00",
    "0000-01-01",
]
TIMES += [
    "2024-05-01 10:00:60",
    "2024-05-01 x",
    "2024-13-01",
    " 2024-05-01",
    "1000-01-01 00:00:00.000001",
    "epoch",
]
DOUBLES = [0.0, -0.0, NAN, -NAN, INF, -INF, 0.5, -0.5, 2.5, -3.5, 1.005, 0.1 + 0.2, 1e-17, 5e-5, -0.004, 7.0]
DOUBLES += [2147483647.5, 2.0**63, 1e15, 1e308, 5e-324, 0.49999999999999994, 99999.995]

VALUES = {
    "boolean": (pa.bool_(), [True, False]),
    "int": (pa.int32(), [0, 1, -1, 2, 7, -7, 31, 365, 50_000, 2**31 - 1, -(2**31)]),
    "bigint": (pa.int64(), [0, 1, -1, 3, -10, 2**31, 10**10, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]),
    "decimal": (pa.decimal128(12, 2), _decimals("0 2 3 -3 0.01 19.99 -0.5 2.5 -2.45 1.05 9999999999.99")),
    "fine": (
        pa.decimal128(20, 9),
        _decimals("0 1 1e-9 -0.000049999 0.00005 0.7 99999999999.999999999 1234567.123456789"),
    ),
    "double": (pa.float64(), DOUBLES),
    # Their sums are exact, and so do not depend on the order of adding.
    "halves": (pa.float64(), [0.5, -0.25, 3.0, 1024.0, -7.5]),
    "string": (pa.string(), WORDS),
    "numeral": (pa.string(), NUMERALS),
    "time": (pa.string(), TIMES),
    "date": (
        pa.date32(),
        [
            date.fromisoformat(d)
            for d in [
                "0001-01-01",
                "1582-10-10",
                "1969-12-31",
                "2020-12-31",
                "2024-02-29",
                "2024-04-28",
                "9999-12-31",
            ]
        ],
    ),
    "timestamp": (
        pa.timestamp("us", "UTC"),
        _moments(
            "0001-01-01T00:00:00 1500-03-01T12:00:00 1900-01-01T00:00:01 1969-12-31T23:59:59.5 1970-01-01T00:00:00 "
            "2024-03-10T07:00:00 2024-11-03T05:30:00.000001 2024-10-27T01:00:00.12 9999-12-31T23:59:59.999999"
        ),
    ),
    "numbers": (pa.list_(pa.int64()), [[], [None], [3, 1, None, 3, None], [2**63 - 1, -1], [1]]),
    "words": (pa.list_(pa.string()), [[], [None, "b"], ["é", "z", "😀", "\uffff", "z"], [""]]),
    "timestamp_ntz": (
        pa.timestamp("us"),
        [
            datetime.fromisoformat(text)
            for text in [
                "0001-01-01",
                "1582-10-10T12:00",
                "1969-12-31T23:59:59.5",
                "2024-03-10T02:30",
                "2024-11-03T01:30:00.12",
                "2018-11-04T00:30",
                "9999-12-31T23:59:59.999999",
            ]
        ],
    ),
}
# The columns of each family of types. Each has two more, with 2 and 3 after the name, in other orders.
COLUMNS = {
    "decimal": ["decimal", "fine"],
    "string": ["string", "numeral", "time"],
    "array": ["numbers", "words"],
    **{name: [name] for name in ("boolean", "int", "bigint", "double", "date", "timestamp", "timestamp_ntz")},
}
LITERALS = {
    "boolean": [True],
    "int": [0, 100, -1],
    "bigint": [2**40],
    "decimal": [Decimal("1.50"), Decimal("0.001")],
    "double": [0.5, -0.0, NAN],
    "string": ["a", "it's \\ \n😀"],
    "date": [date(2024, 2, 29)],
    "timestamp": [datetime(1969, 12, 31, 23, 59, 59, 500_000, UTC)],
}


def write_edge_values(path):
    random = Random(0)
    columns = {
        "id": pa.array(range(ROWS), pa.int32()),
        "g": pa.array([n // 3 for n in range(ROWS)], pa.int32()),
    }
    for name, (kind, values) in VALUES.items():
        for suffix in ("", "2", "3"):
            edges = ([*values, None] * EDGE_ROWS)[:EDGE_ROWS]
            if suffix:
                random.shuffle(edges)
            columns[name + suffix] = pa.array(
                [*edges, *random.choices([*values, None], k=ROWS - EDGE_ROWS)], kind
            )
    pq.write_table(pa.table(columns), path)
    return path
