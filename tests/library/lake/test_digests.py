"""Digests tell apart values that only compare equal, and rows that only hold the same values."""

import duckdb
import pytest

from headwater.lake.digests import column_digests, row_digests
from headwater.lake.duck import columns_of


def digests(rows, of=column_digests, *, by_day=False):
    query = f"from (values {rows}) t(a, _day)"
    with duckdb.connect() as connection:
        return of(connection, query, columns_of(connection, query), by_day=by_day)


@pytest.mark.parametrize("of", [column_digests, row_digests])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("0.0::double", "'-0.0'::double"),
        ("[0.0::float]", "['-0.0'::float]"),
        ("interval 1 month", "interval 30 days"),
        ("0::decimal(38,2)", "-0.01::decimal(38,2)"),
        ("'a' collate nocase", "'A' collate nocase"),
        ("null::varchar", "'NULL'"),
        ("[null::varchar]", "['NULL']"),
        ("['a, b']", "['a', 'b']"),
    ],
)
def test_values_that_a_reader_can_tell_apart_differ(of, one, other):
    assert digests(f"({one}, 1)", of) == digests(f"({one}, 1)", of) != digests(f"({other}, 1)", of)


def test_order_counts_only_for_columns():
    assert digests("(1, 1), (2, 2)") != digests("(2, 2), (1, 1)")
    assert digests("(1, 1), (2, 2)", row_digests) == digests("(2, 2), (1, 1)", row_digests)
    assert digests("(1, 1), (2, 2)", row_digests) != digests("(1, 2), (2, 1)", row_digests)


def test_a_day_has_its_digest_whichever_days_are_read_with_it():
    alone, together = (
        digests(rows, by_day=True)["a"] for rows in ("(5, 2), (6, 2)", "(5, 2), (9, 1), (6, 2)")
    )
    assert alone[2] == together[2]
