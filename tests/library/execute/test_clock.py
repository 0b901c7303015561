"""What reads the clock is built, or tested, again as days pass."""

from datetime import UTC, date, datetime, timedelta

import pytest

from headwater.plan import task_factory
from headwater.project.clock import reads_clock
from tests.library.workspace import daily, day, errors, rebuilt, statuses

ORDERS = "{{ source('raw', 'orders') }}"


@pytest.fixture
def next_date(monkeypatch):
    """Call it to have runs start a day later."""

    def move():
        real = task_factory.local_day
        monkeypatch.setattr(task_factory, "local_day", lambda *given: real(*given) + timedelta(1))

    return move


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select CURRENT_DATE - born", True),
        ("select now ()", True),
        ("select age(coalesce(born, hired))", True),
        ("{{ dbt.current_timestamp_backcompat() }}", True),
        ("-- as of {{ run_started_at }}", True),
        ("{% set clock = modules.datetime.datetime.now %}", True),
        ("pd.Timestamp('today')", True),
        ("F.unix_timestamp()", True),
        ("select age(left_at, coalesce(born, hired)), age, today, is_current_date, snow(1)", False),
        ("{{ modules.datetime.date(2024, 1, 1) }}", False),
        ("-- not current_date\n/* nor now() */ {# today() #} select 1", False),
        ("F.unix_timestamp('at')", False),
    ],
)
def test_what_counts_as_reading_the_clock(text, expected):
    assert reads_clock({"model.sql": text}) is expected


@pytest.mark.slow
def test_tables_that_read_the_clock_are_rebuilt_with_their_readers(shop, next_date):
    shop.source()
    shop.source("people", load="snapshot", path="landing/people.csv")
    shop.write("landing/people.csv", "id,amount\n1,1\n")
    shop.write("dbt_project/seeds/rates.csv", "id\n1\n")
    shop.write("dbt_project/macros/stamp.sql", "{% macro stamp() %}now(){% endmacro %}")
    shop.model("marts.of_seed", "select id, {{ stamp() }} as built from {{ ref('rates') }}")
    shop.model("marts.reader", "from {{ ref('of_seed') }}")
    shop.model("marts.inlined", "{{ config(materialized='ephemeral') }} select now() as built")
    shop.model("marts.of_ephemeral", "from {{ ref('inlined') }}")
    shop.model(
        "staging.compiled", "select timestamptz '{{ run_started_at }}' as built from {{ ref('rates') }}"
    )
    shop.model("staging.live", "select now() as built from {{ source('raw', 'people') }}")
    shop.model("marts.of_view", "from {{ ref('live') }}")
    shop.model("marts.steady", "from {{ ref('rates') }}")
    shop.model("marts.by_day", daily() + f"select _day, built from {ORDERS}, {{{{ ref('of_seed') }}}}")
    tables = {f"marts.{name}" for name in ("of_seed", "reader", "of_ephemeral", "of_view")}
    for n in (1, 2):
        shop.deliver(n, (n, 1))
    shop.run(1)
    (first,) = shop.column("select built from marts.reader")
    assert statuses(shop.run(1)) == "u"

    began, changed = datetime.now(UTC), rebuilt(shop.run(2))
    assert changed.keys() == {*tables, "staging.compiled", "staging.live", "raw.orders", "marts.by_day"}
    assert all(shop.column(f"select built from {name}")[0] >= began for name in tables)
    assert shop.column("select built from marts.by_day where day(_day) = 1") == [first]
    assert statuses(shop.run(2)) == "u"

    next_date()
    assert tables < rebuilt(shop.run(2)).keys()
    assert statuses(shop.run(2)) == "u"


def test_an_older_day_on_the_same_date_and_another_pipelines_reader(shop):
    shop.source()
    shop.source("stock", pipeline="depot")
    shop.model("marts.calendar", "select now() as built")
    shop.model("marts.sales", f"select built from {ORDERS}, {{{{ ref('calendar') }}}} limit 1")
    shop.model("marts.shelves", "select built from {{ source('raw', 'stock') }}, {{ ref('calendar') }}")
    shop.deliver(1, (1, 1), name="stock")
    shop.run(1, pipeline="depot")
    for n in (1, 2):
        shop.deliver(n, (n, 1))
        shop.run(n)
    assert shop.rows("from marts.shelves") == shop.rows("from marts.calendar")
    assert statuses(shop.run(1)) == "u"


@pytest.mark.parametrize("origin", ["ref('rates')", "source('raw', 'people')"])
@pytest.mark.slow
def test_a_cumulative_table_with_no_daily_source_moves_on_with_the_days(shop, origin):
    shop.source()
    shop.source("people", load="snapshot", path="landing/people.csv")
    shop.write("landing/people.csv", "id,amount\n1,1\n")
    shop.write("dbt_project/seeds/rates.csv", "id\n1\n")
    shop.model(
        "marts.log", f"{{{{ config(materialized='incremental') }}}} select today() from {{{{ {origin} }}}}"
    )
    shop.model("marts.entries", "select count(*) as n from {{ ref('log') }}")
    for n in (1, 2, 3):
        shop.deliver(n, (n, 1))
    shop.run(1)
    shop.run(2, 3)
    assert shop.column("from marts.log") == [day(2), day(3), day(4)]
    assert shop.column("from marts.entries") == [3]
    assert statuses(shop.run(1, 3)) == "uuu"
    assert not shop.project.status().pipelines[0].older_code


def test_a_whole_job_that_reads_the_clock_is_rebuilt(shop, next_date):
    shop.source()
    shop.job(
        "stamped",
        "raw_orders",
        "import datetime\nreturn raw_orders.withColumn('built', F.lit(datetime.date.today()))",
        whole=True,
    )
    shop.deliver(1, (1, 1))
    shop.run(1)
    assert statuses(shop.run(1)) == "u"
    next_date()
    assert rebuilt(shop.run(1)).keys() == {"clean.stamped"}


def test_a_daily_model_reads_each_days_clock_in_a_backfill(shop):
    shop.source()
    recent = f"select _day, date '{{{{ run_started_at.date() }}}}' as run from {ORDERS} where _day >= current_date - 1"
    shop.model("marts.recent", daily(independent_days=True) + recent)
    for n in (1, 2):
        shop.deliver(n, (n, 1))
    shop.run(1, 2)
    assert shop.rows("from marts.recent") == [(day(1), day(2)), (day(2), day(3))]
    assert statuses(shop.run(1, 2)) == "uu"


@pytest.mark.parametrize("config", [daily(), "", "{{ config(materialized='incremental') }}"])
@pytest.mark.slow
def test_a_data_test_that_reads_the_clock_runs_though_nothing_is_built(shop, config):
    deadline = shop.write("deadline.txt", str(date.max))
    shop.source()
    shop.model("marts.sales", f"{config} select _day, id from {ORDERS}")
    overdue = f"current_date > (select content::date from read_text('{deadline}'))"
    shop.write("dbt_project/tests/is_recent.sql", f"select id from {{{{ ref('sales') }}}} where {overdue}")
    shop.deliver(1, (1, 1))
    assert statuses(shop.run(1)) + statuses(shop.run(1)) == "pu"
    deadline.write_text("2024-01-01")
    assert [finding.check.name for finding in errors(shop.run(1))] == ["is_recent"]
    assert "h" not in statuses(shop.approve(1)) + statuses(shop.run(1))
