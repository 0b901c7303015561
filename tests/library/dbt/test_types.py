"""A model's readers get the types and values that DuckDB made."""

import duckdb
import pytest

from tests.library.lake.test_iceberg import stock
from tests.library.workspace import daily, errors, statuses

ORDERS = "{{ source('raw', 'orders') }}"
MOST = 2**127 - 1
EITHER = "union(n hugeint, s varchar, day date)"
EVERY_TYPE = f"""
    select *, [hugeint, null] as huge_list, {{'n': uhugeint, 'at': timestamp_ns}} as huge_struct,
        map {{coalesce(hugeint, 0): bit}} as huge_map, md5_number(varchar) as hashed, hugeint // 100 as fits,
        timestamp_ns '2024-01-01 00:00:00.123456789' as precise, [precise] as precise_list,
        union_value(s := '5')::{EITHER} as either, [union_value(n := hugeint)::{EITHER}] as either_list,
        date::variant as anything, {{'a': [int]}}::variant as any_object, row(varchar, hugeint) as pair,
        interval '36 hours' - interval '1 day' as span, time_ns '01:02:03.123456789' as precise_time
    from test_all_types()"""


def as_text(read, relation):
    return read(f"select column_name, column_type from (describe from {relation})"), read(
        f'select columns(*)::varchar, union_tag(either), union_tag("union"), variant_typeof(anything) from {relation}'
    )


@pytest.mark.slow
def test_every_type_keeps_its_least_and_greatest_value(shop):
    shop.source()
    shop.deliver(1, (1, 1))
    shop.model("marts.everything", EVERY_TYPE)
    shop.model("marts.copied", "from {{ ref('everything') }}")
    shop.model("marts.ranked", "select min(v::enum('z', 'a')) as v from (values ('a'), ('z')) t(v)")
    assert errors(shop.run(1)) == []
    with duckdb.connect() as plain:
        plain.execute(f"set TimeZone = 'UTC'; create table made as {EVERY_TYPE}")
        expected = as_text(lambda query: sorted(plain.sql(query).fetchall(), key=repr), "made")
    assert as_text(shop.rows, "marts.everything") == expected
    assert as_text(shop.rows, "marts.copied") == expected
    assert shop.column("select v < 'a'::enum('z', 'a') from marts.ranked") == [True]


@pytest.mark.slow
@pytest.mark.parametrize("runs", [[(1, 1), (2, 2), (3, 3)], [(1, 3)]])
def test_a_sum_is_a_decimal_until_a_value_outgrows_it(shop, runs):
    shop.source(columns={"id": "bigint", "amount": "text"})
    for n, amount in enumerate((5, MOST, 7), 1):
        shop.deliver(n, (n, amount))
    total = f"select max(_day) as _day, sum(amount::hugeint) as total, sum(id) as ids from {ORDERS}"
    shop.model("marts.totals", daily() + total)
    shop.model("marts.top", "select max(total) as total from {{ ref('totals') }}")
    for days in runs:
        assert set(statuses(shop.run(*days))) == {"p"}
    assert shop.rows("select total, ids from marts.totals") == [(MOST, 2), (5, 1), (7, 3)]
    assert shop.rows("select total, typeof(total) from marts.top") == [(MOST, "HUGEINT")]
    assert statuses(shop.run(1, 3)) == "uuu"
    assert "2024-01-02.csv" in shop.cli("why", "marts.totals", "--where", "ids = 2").output
    stored = stock(shop, "marts.totals").scan(selected_fields=("total", "ids")).to_arrow().sort_by("ids")
    assert stored.to_pydict() == {"total": ["5", str(MOST), "7"], "ids": [1, 2, 3]}
    assert stored.schema.field("ids").type.precision == 38
