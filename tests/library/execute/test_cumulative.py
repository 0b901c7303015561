"""Changing a day replays a cumulative table from its state before that day."""

from datetime import datetime

import pytest

from tests.library.workspace import at_most, rebuilt, statuses

pytestmark = pytest.mark.slow

NEW = "select id, amount, _day from {{ source('raw', 'orders') }} {% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}"


@pytest.fixture
def cumulative(shop):
    shop.source()
    shop.model("marts.log", "{{ config(materialized='incremental') }}" + NEW)
    shop.model("marts.latest", "{{ config(materialized='incremental', unique_key='id') }}" + NEW)
    shop.write(
        "dbt_project/snapshots/history.sql",
        "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols=['amount']) }}"
        "select id, amount from {{ ref('latest') }}{% endsnapshot %}",
    )
    return shop


def test_a_rerun_doubles_nothing(cumulative):
    for n in (1, 2, 3):
        cumulative.deliver(n, (1, n))
    cumulative.run(1, 3)
    before = cumulative.tables()
    assert rebuilt(cumulative.run(2, force=True))["marts.log"] == 2
    assert cumulative.tables() == before
    assert cumulative.column("select amount from marts.log") == [1, 2, 3]


def test_a_late_day_overwrites_nothing_newer_and_is_stamped_with_its_day(cumulative):
    cumulative.deliver(1, (1, 10))
    cumulative.deliver(3, (1, 30))
    cumulative.run(1, 3)
    cumulative.deliver(2, (1, 20), (2, 21))
    cumulative.run(2)
    assert cumulative.rows("select id, amount from marts.latest") == [(1, 30), (2, 21)]
    on = [datetime(2024, 1, n) for n in (1, 2, 3)]
    assert cumulative.rows(
        "select amount, dbt_valid_from, dbt_valid_to from snapshots.history where id = 1"
    ) == [
        (10, on[0], on[1]),
        (20, on[1], on[2]),
        (30, on[2], None),
    ]


def test_a_held_day_leaves_no_trace_in_later_states(cumulative):
    cumulative.suite("marts.latest", at_most("amount", 100))
    cumulative.deliver(1, (1, 10))
    cumulative.deliver(2, (1, 999))
    cumulative.deliver(3, (1, 30))
    assert statuses(cumulative.run(1, 3)) == "php"
    assert cumulative.column("select amount from snapshots.history") == [10, 30]


def test_an_appended_table_is_not_stored_again_each_day(shop):
    from io import BytesIO

    import pyarrow.parquet as pq

    shop.source()
    shop.model("marts.log", "{{ config(materialized='incremental') }}" + NEW)
    for n in range(1, 17):
        shop.deliver(n, (n, n))
    shop.run(1, 16)
    assert shop.column("select id from marts.log") == list(range(1, 17))
    files = [
        content for path, content in shop.lake_files().items() if path.startswith("tables/marts/log/data/")
    ]
    assert (
        sum(pq.read_metadata(BytesIO(file)).num_rows for file in files) == 48
    )  # whole copies would make 136
