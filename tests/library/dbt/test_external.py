"""A model of dbt-duckdb's `external` materialization."""

import pytest

from tests.library.dbt.dropping_in import drop_in
from tests.library.dbt.test_hooks import read, with_a_bad_day, written
from tests.library.workspace import statuses


@pytest.mark.slow
def test_an_external_model_is_a_gated_table_whose_file_follows_the_releases(shop):
    with_a_bad_day(shop)
    columns = (
        "select id, amount::decimal(9, 2) as amount, _day::varchar as sold from {{ source('raw', 'orders') }}"
    )
    shop.model(
        "marts.as_csv", "{{ config(materialized='external', location='out.csv', delimiter='|') }}" + columns
    )
    shop.model("marts.outcome", "{{ config(materialized='external') }}" + columns)
    shop.model(
        "marts.parted",
        "{{ config(materialized='external', location='out_parts', "
        "options={'partition_by': 'id', 'overwrite': true}) }}" + columns,
    )
    shop.model("marts.reader", "select typeof(amount) as a, typeof(sold) as s from {{ ref('as_csv') }}")

    assert statuses(shop.run(2)) == "h"
    assert written(shop) == []
    first = shop.run(1)
    assert (statuses(first), first.failed_hooks) == ("p", ())
    assert shop.run(3).failed_hooks == ()

    assert set(shop.rows("from marts.reader")) == {("DOUBLE", "DATE")}  # as plain dbt reads them back
    assert shop.column("select id from marts.parted") == [1, 3]
    assert (shop.root / "dbt_project/out.csv").read_text().startswith("id|amount|sold\n")
    for name in ("out.csv", "outcome.parquet", "out_parts/*/*.parquet"):
        assert read(shop, name) == [(1,), (3,)]

    shop.project.rollback(first.release.number, reason="wrong", user="ada")
    assert read(shop, "out.csv") == [(1,)]


CODES = """
    select * from (values
        (1, '1.10', 'T', '03/04/2026', 12345678901234567.89::decimal(20, 2)),
        (2, '1.1', 'F', '04/04/2026', 2.50),
        (1, '1.10', 'T', '03/04/2026', 12345678901234567.89)
    ) t(id, version, flag, sold, big)
"""
LINES = ["1,1.10,T,03/04/2026,12345678901234567.89", "2,1.1,F,04/04/2026,2.50"]


@pytest.mark.slow
def test_the_file_has_the_models_own_values_in_the_rows_that_were_gated(shop):
    def external(location, sql, more=""):
        return f"{{{{ config(materialized='external', location='{location}', {more}) }}}} {sql}"

    listed = "csv_read_options={'columns': {'n': 'double'}}"
    folder = drop_in(
        shop,
        {
            "models/codes.sql": external("codes.csv", CODES),
            "models/as_json.sql": external("codes.json", f"select sold, big from ({CODES}) where id = 2"),
            "models/parted.sql": external("parts", CODES, "format='csv', options={'partition_by': 'id'}"),
            "models/by_chance.sql": external("chance.csv", f"select *, random() as luck from ({CODES})"),
            "models/nothing.sql": external("nothing.csv", "select 1 as a, 2 as b where false"),
            "models/listed.sql": external("listed.csv", "select '1.50' as n", listed),
            "models/by_python.py": """
                def model(dbt, session):
                    dbt.config(materialized="external", location="python.csv")
                    return session.sql("select '1.10' as version")
                """,
        },
    )
    result = shop.run(1, pipeline="theirs")

    def lines(name):
        return (folder / name).read_text().splitlines()

    assert (statuses(result), result.failed_hooks) == ("p", ())
    assert lines("codes.csv") == ["id,version,flag,sold,big", *LINES, LINES[0]]
    assert lines("codes.json") == ['{"sold":"04/04/2026","big":2.50}']
    assert lines("parts/id=2/data_0.csv") == ["version,flag,sold,big", LINES[1][2:]]
    assert lines("nothing.csv") == ["a,b", ","]
    assert lines("listed.csv") == ["n", "1.50"]
    assert lines("python.csv") == ["version", "1.10"]
    rows, luck = zip(*(line.rsplit(",", 1) for line in lines("chance.csv")[1:]), strict=True)
    assert list(rows) == [*LINES, LINES[0]]
    assert sorted(map(float, luck)) == shop.column("select luck from main.by_chance")
