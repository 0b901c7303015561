"""Every engine, and every reader, works in the project's time zone."""

import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from tests.library.workspace import daily, day, rebuilt, statuses

pytestmark = pytest.mark.slow

NEW_YORK, TOKYO = "America/New_York", "Asia/Tokyo"
ORDERS = "{{ source('raw', 'orders') }}"


def in_zone(shop, zone):
    shop.write("headwater.yml", f"name: shop\ntimezone: {zone}\n")


def deliver_ends_of(shop, *days):
    for n in days:
        shop.deliver(n, (2 * n, f"{day(n)} 00:00:00"), (2 * n + 1, f"{day(n)} 23:59:59"), header="id,at")


@pytest.mark.parametrize("zone", [NEW_YORK, TOKYO])
def test_a_row_keeps_its_local_day_in_every_engine(shop, zone):
    in_zone(shop, zone)
    shop.source(columns={"id": "bigint", "at": "timestamp"})
    shop.job("dated", "raw_orders", "return raw_orders.withColumn('dated', F.to_date('at'))")
    dated = 'select _day, id, "at", "at"::date as dated from '
    shop.model("staging.viewed", dated + ORDERS)
    shop.model("marts.whole", dated + ORDERS)
    shop.model("marts.by_day", daily() + dated + ORDERS)
    shop.model("staging.timed", "{{ config(event_time='moment') }} select *, \"at\" as moment from " + ORDERS)
    shop.model("marts.of_timed", daily() + dated + "{{ ref('timed') }}")
    batched = {f"marts.{size}_batches": size for size in ("hour", "day")}
    for name, size in batched.items():
        config = f"incremental_strategy='microbatch', event_time='moment', batch_size='{size}', lookback=0"
        shop.model(
            name,
            f"{{{{ config(materialized='incremental', begin='2023-12-31', {config}) }}}}"
            "select *, moment::date as dated from {{ ref('timed') }}",
        )
    deliver_ends_of(shop, 1, 2)
    assert statuses(shop.run(1, 2)) == "pp"
    expected = shop.rows('select id, "at", _day from raw.orders')
    assert len(expected) == 4
    assert '"Sail"' in shop.cli("releases", "--json").stdout
    for name in ("clean.dated", "staging.viewed", "marts.whole", "marts.by_day", "marts.of_timed", *batched):
        assert shop.rows(f'select id, "at", dated from {name}') == expected, name
    assert shop.column("select id from raw.orders where \"at\" = '2024-01-01 23:59:59'") == [3]


def test_days_follow_a_dimension_that_another_pipeline_rebuilds_in_the_new_zone(shop):
    shop.source()
    shop.source("shops", {"opened": {"type": "timestamp", "timezone": "UTC"}}, "estate", load="snapshot")
    shop.model("marts.openings", "select opened::date as dated from {{ source('raw', 'shops') }}")
    shop.model("marts.sales", daily() + f"select _day, dated from {ORDERS}, {{{{ ref('openings') }}}}")
    shop.deliver(1, "2024-01-02 01:00:00", name="shops", header="opened")
    shop.run(1, pipeline="estate")
    for n in (1, 2):
        shop.deliver(n, (n, 1))
    shop.run(1, 2)
    in_zone(shop, NEW_YORK)
    shop.run(2)
    shop.run(2, pipeline="estate")
    assert shop.column("select dated from marts.sales") == [day(1), day(1)]


def test_a_new_zone_rebuilds_every_day_of_what_is_derived(shop):
    shop.source(columns={"id": "bigint", "at": {"type": "timestamp", "timezone": NEW_YORK}})
    dated = f'select _day, "at"::date as dated from {ORDERS}'
    shop.model("marts.by_day", daily() + dated)
    increment = "{% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}"
    shop.model("marts.so_far", "{{ config(materialized='incremental') }}" + dated + increment)
    deliver_ends_of(shop, 1, 2, 3)
    shop.run(1, 2)
    assert shop.column("select count(*) from marts.by_day where dated <> _day") == [2]

    in_zone(shop, NEW_YORK)
    assert shop.project.status().pipelines[0].older_code.keys() == {"marts.by_day", "marts.so_far"}
    assert rebuilt(shop.run(3)) == {"raw.orders": 1, "marts.by_day": 3, "marts.so_far": 3}
    for name in ("marts.by_day", "marts.so_far"):
        assert shop.column(f"select dated = _day from {name}") == [True] * 6
    assert statuses(shop.run(1, 3)) == "uuu"


@pytest.mark.parametrize(
    ("zone", "shown"), [(NEW_YORK, "2024-06-30T22:00:00-04"), (TOKYO, "2024-07-01T11:00:00+09")]
)
def test_sql_shows_local_times_and_the_calendars_ends_in_utc(shop, zone, shown):
    in_zone(shop, zone)
    shop.source(columns={"at": "timestamp"})
    ends = ["0001-01-01T00:00:00", "9999-12-31T23:59:59"]
    shop.deliver(1, f"{ends[0]}Z", "2024-07-01T02:00:00Z", f"{ends[1]}Z", header="at")
    assert statuses(shop.run(1)) == "p"
    query, expected = 'select "at" from raw.orders order by 1', [f"{ends[0]}+00", shown, f"{ends[1]}+00"]
    as_json = json.loads(shop.cli("sql", query, "--format", "json").stdout)
    assert [row["at"] for row in as_json] == [f"{text}:00" for text in expected]
    as_csv = shop.cli("sql", query, "--format", "csv").stdout.splitlines()
    assert as_csv[1:] == [text.replace("T", " ") for text in expected]
    assert shown in shop.cli("sql", query).stdout
    assert shop.project.sql(query)["at"].type.tz == zone
    assert shop.cli("why", "raw.orders", "--where", "true").exit_code == 0


def test_a_forgotten_time_stays_forgotten_in_a_new_zone(shop):
    shop.source(columns={"id": "bigint", "born": "timestamp"})
    shop.deliver(1, "1,1990-05-01T02:00:00Z", "2,1991-01-01T00:00:00Z", header="id,born")
    shop.run(1)
    shop.project.forget("raw.orders", "born = '1990-05-01 02:00:00'", reason="asked", user="ada")
    in_zone(shop, NEW_YORK)
    shop.deliver(2, "3,1990-05-01T02:00:00Z", "4,1992-01-01T00:00:00Z", header="id,born")
    shop.run(2)
    assert shop.column("select id from raw.orders") == [2, 4]


@pytest.mark.parametrize("zone", [NEW_YORK, TOKYO])
def test_features_are_served_and_joined_as_the_same_instants(shop, zone):
    in_zone(shop, zone)
    shop.source(columns={"id": "bigint", "seen": "timestamp", "until": "timestamp"})
    features = {"entity": "id", "event_time": "seen"}
    shop.model(
        "marts.visits",
        f"{{{{ config(meta={{'features': {features}}}) }}}}"
        f"select id, seen, until, [seen] as visits, seen::date as dated from {ORDERS}",
    )
    shop.deliver(1, "1,2024-01-01T22:00:00Z,9999-12-31T23:59:59Z", header="id,seen,until")
    shop.run(1)
    expected = {
        "until": datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
        "visits": [datetime(2024, 1, 1, 22, tzinfo=UTC)],
        "dated": date(2024, 1, 1 if zone == NEW_YORK else 2),
    }
    assert shop.project.features("visits", {"id": 1}) == expected
    requests = pa.table({"id": [1], "asked": [datetime(2024, 1, 3, tzinfo=UTC)]})
    joined = shop.project.training_set("visits", requests, at="asked").to_arrow()
    assert joined.select(expected).to_pylist() == [expected]


def test_a_fresh_view_of_a_daily_model_has_that_days_own_midnights(shop):
    in_zone(shop, NEW_YORK)
    shop.source(columns={"id": "bigint", "seen": "timestamp"}, push=True)
    shop.model("staging.timed", "{{ config(event_time='seen') }} from " + ORDERS)
    features = {"entity": "id", "event_time": "_day", "fresh": True}
    shop.model(
        "marts.visits", daily(features=features) + "select _day, id, hour(seen) as h from {{ ref('timed') }}"
    )
    shop.project.push("orders", [{"id": 1, "seen": "2024-01-01 12:00"}], day=day(1))
    shop.run(1)
    shop.project.push("orders", [{"id": 2, "seen": "2024-01-02 23:30"}], day=day(2))
    assert shop.project.features("visits", {"id": 2}) == {"h": 23}
