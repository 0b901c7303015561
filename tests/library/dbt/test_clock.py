"""A cumulative model that is built long after its day reads the clock as it stood then."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.library.workspace import day, statuses

INCREMENTAL = "{{ config(materialized='incremental') }}"
TODAY = [
    "current_date",
    "today()",
    "now()::date",
    "current_timestamp::date",
    "localtimestamp::date",
    "{{ dbt.current_timestamp() }}::date",
    "date '{{ run_started_at.date() }}'",
    "date '{{ modules.datetime.date.today() }}'",
    "timestamp '{{ modules.datetime.datetime.now() }}'::date",
    "(date '2024-01-01' + age(timestamp '2024-01-01'))::date",
    "(ago(interval 1 day) + age(date '2024-01-02', date '2024-01-01'))::date",
]


@pytest.mark.slow
def test_a_filter_on_the_clock_loses_no_rows_in_a_backfill_or_a_replay(shop):
    shop.source()
    shop.model("staging.yesterday", "from {{ source('raw', 'orders') }} where _day = current_date - 1")
    shop.model("marts.through_view", INCREMENTAL + "select id from {{ ref('yesterday') }}")
    shop.model("marts.latest", "from {{ source('raw', 'orders') }} where _day = current_date - 1")
    shop.model("marts.through_table", INCREMENTAL + "select id from {{ ref('latest') }}")
    shop.model(
        "marts.recent",
        INCREMENTAL + f"select id, [{', '.join(TODAY)}] as clocks from {{{{ source('raw', 'orders') }}}}"
        "{% if is_incremental() %} where _day >= current_date - 1 {% endif %}",
    )
    shop.model("marts.whole", "select distinct year(now()) as built from {{ ref('recent') }}")
    for n in (1, 2, 3):
        shop.deliver(n, (n, 1))
    assert statuses(shop.run(1, 3)) == "ppp"
    assert shop.rows("from marts.recent") == [(n, [day(n + 1)] * len(TODAY)) for n in (1, 2, 3)]

    shop.deliver(2, (2, 1), (4, 1))
    shop.run(2)
    assert shop.column("select id from marts.recent") == [1, 2, 3, 4]
    assert shop.column("from marts.through_view") == [1, 2, 3, 4]
    assert shop.column("from marts.through_table") == [1, 2, 3, 4]
    assert shop.column("from marts.whole")[0] > day(1).year


def test_a_day_that_is_built_on_time_reads_the_real_clock(shop):
    began = datetime.now(UTC)
    recent = (began - timedelta(hours=1)).date()
    shop.source()
    shop.write(f"landing/orders/{recent}.csv", "id,amount\n1,1\n")
    shop.model(
        "marts.stamps", INCREMENTAL + "select epoch(now()) as built from {{ source('raw', 'orders') }}"
    )
    shop.project.run("shop", recent)
    assert began.timestamp() <= shop.column("from marts.stamps")[0] <= datetime.now(UTC).timestamp()
