"""No value changes on its way into an incremental model or a snapshot."""

from decimal import Decimal

import duckdb
import pytest

from headwater.dbt.building.widening import widen
from headwater.project.errors import StepError
from tests.library.workspace import errors, statuses


@pytest.mark.parametrize("syncs", [False, True])
@pytest.mark.parametrize(
    ("stored", "new", "kind", "values"),
    [
        ("10", "2.75::decimal(10, 2)", "DECIMAL(10,2)", ["10.00", "2.75"]),
        ("123456::decimal(6, 0)", "2.75::decimal(3, 2)", "DECIMAL(8,2)", ["123456.00", "2.75"]),
        ("1.5::float", "0.1::double", "DOUBLE", ["1.5", "0.1"]),
        ("1", "5000000000", "BIGINT", ["1", "5000000000"]),
        ("7", "'007'", "VARCHAR", ["7", "007"]),
        ("true", "2", "INTEGER", ["1", "2"]),
        ("2.75::decimal(10, 2)", "3", "DECIMAL(10,2)", ["2.75", "3.00"]),
        ("[1]", "[1.5]", "DECIMAL(2,1)[]", ["[1.0]", "[1.5]"]),
        ("'a'::enum('a')", "'b'", "VARCHAR", ["a", "b"]),
        ("{'a': 1}", "{'a': 1, 'b': 2}", "STRUCT(a INTEGER, b INTEGER)", ["{'a': 1, 'b': NULL}", "{'a': 1, 'b': 2}"]),
        ("date '2024-01-01'", "timestamp '2024-01-02 03:00'", "TIMESTAMP", ["2024-01-01 00:00:00", "2024-01-02 03:00:00"]),
    ],
)  # fmt: skip
def test_a_column_takes_a_type_that_holds_both(stored, new, kind, values, syncs):
    with duckdb.connect() as connection:
        connection.execute(
            f"create table stored as select {stored} as v; create table new as select {new} as V"
        )
        widen(connection, "new", "stored", syncs=syncs)
        if syncs:
            connection.execute(f"alter table stored alter v type {connection.table('new').types[0]}")
        connection.execute("insert into stored from new")
        assert connection.sql("select typeof(v), v::text from stored").fetchall() == [
            (kind, v) for v in values
        ]


def test_values_that_no_type_holds_are_refused():
    with duckdb.connect() as connection:
        connection.execute(
            "create table stored as select 9007199254740993 as v; create table new as select 0.5::double as v"
        )
        with pytest.raises(StepError, match="v is stored as BIGINT and now comes as DOUBLE"):
            widen(connection, "new", "stored", syncs=False)


@pytest.mark.slow
def test_an_edit_from_integer_to_decimal_rounds_nothing(shop):
    settings = {
        "appended": "incremental_strategy='append', on_schema_change='append_new_columns'",
        "replaced": "unique_key='id'",
        "merged": "incremental_strategy='merge', unique_key='id', on_schema_change='sync_all_columns'",
        "protected": "unique_key='id', full_refresh=false",
    }

    def write(kind):
        rows = f"select id, amount::{kind} as amount from {{{{ source('raw', 'orders') }}}}"
        for name, config in settings.items():
            new = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
            shop.model(
                f"marts.{name}", f"{{{{ config(materialized='incremental', {config}) }}}} {rows} {new}"
            )
        config = "{{ config(unique_key='id', strategy='check', check_cols=['id']) }}"
        shop.write(
            "dbt_project/snapshots/kept.sql", f"{{% snapshot kept %}}{config} {rows} {{% endsnapshot %}}"
        )

    shop.source(columns={"id": "bigint", "amount": "decimal(10,2)"})
    for n, amount in ((1, 9.75), (2, 2.75), (3, 1.125)):
        shop.deliver(n, (n, round(amount, 2)))
    write("integer")
    shop.run(1)
    write("decimal(10, 2)")
    assert errors(shop.run(2)) == []
    for table in ("marts.appended", "marts.replaced", "marts.merged"):
        assert shop.column(f"select amount from {table}") == [Decimal("2.75"), Decimal("9.75")]
    for table in ("marts.protected", "snapshots.kept"):
        assert shop.column(f"select amount from {table}") == [Decimal("2.75"), 10]
    settings["replaced"] += ", on_schema_change='fail'"
    write("decimal(10, 3)")
    assert statuses(result := shop.run(3)) == "h"
    assert [error.check.table for error in errors(result)] == ["marts.replaced"]
