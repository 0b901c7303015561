"""A microbatch model's lookback, begin, batch_size and full_refresh."""

import pytest

from tests.library.workspace import day, errors, rebuilt, statuses

ORDERS, REFUNDS = "{{ source('raw', 'orders') }}", "{{ source('raw', 'refunds').render() }}"
NET = f"""
    select o._day, id, o.amount - coalesce(r.amount, 0) as amount
    from {ORDERS} o left join {REFUNDS} r using (id)"""


def microbatch(**settings):
    settings = {"event_time": "_day", "batch_size": "day", "begin": "2024-01-01"} | settings
    listed = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    return f"{{{{ config(materialized='incremental', incremental_strategy='microbatch', {listed}) }}}}\n"


@pytest.fixture
def batches(monkeypatch):
    """The name of the model of each batch that is run."""
    from headwater._compat.dbt.runners import BatchRunner

    names, execute = [], BatchRunner.execute

    def noting(self, model, manifest):
        names.append(model.name)
        return execute(self, model, manifest)

    monkeypatch.setattr(BatchRunner, "execute", noting)
    return names


def with_refunds(shop):
    shop.source()
    shop.source("refunds", optional=True)
    shop.source("rates", load="snapshot")
    for n in (1, 2, 3, 4):
        shop.deliver(n, (n, 100))
        shop.deliver(n, (0, n), name="rates")
    shop.deliver(3, (1, 40), name="refunds")
    shop.deliver(4, (1, 0), (2, 5), name="refunds")
    return shop


@pytest.mark.slow
def test_a_daily_models_lookback_restates_earlier_days_and_their_readers(new_workspace):
    def project():
        shop = with_refunds(new_workspace())
        shop.deliver(4, (2, 5), name="refunds")
        shop.model("marts.net", microbatch(lookback=2) + NET)
        shop.model("marts.short", microbatch(lookback=1) + NET)
        shop.model("marts.unset", microbatch() + NET)
        shop.model("marts.always", microbatch(full_refresh=True) + NET)
        shop.model("marts.own", microbatch(lookback=3, begin="2024-01-02") + f"from {ORDERS}")
        rated = f"select o._day, r.amount from {ORDERS} o, {{{{ source('raw', 'rates') }}}} r"
        shop.model("marts.rated", microbatch(lookback=1) + rated)
        shop.model("marts.follows", microbatch() + "select _day, amount from {{ ref('net') }}")
        shop.model("marts.total", "select sum(amount) from {{ ref('net') }}")
        return shop

    shop = project()
    results = [shop.run(n) for n in (1, 2, 3, 4)]
    expected = {
        "net": [60, 95, 100, 100],
        "follows": [60, 95, 100, 100],
        "always": [60, 95, 100, 100],
        "short": [100] * 4,
        "unset": [100] * 4,
        "own": [100] * 3,
        "rated": [2, 3, 4, 4],
    }
    for name, amounts in expected.items():
        assert [amount for _, amount in shop.rows(f"select _day, amount from marts.{name}")] == amounts, name
    assert shop.column("from marts.total") == [355]
    assert "no rows before its begin, 2024-01-02" in str(results[0].days[0].findings)
    assert [rebuilt(results[-1])[f"marts.{name}"] for name in ("net", "own", "always")] == [3, 1, 4]
    ranged = project()
    assert statuses(ranged.run(1, 4)) == "pppp"
    assert ranged.tables() == shop.tables()
    assert statuses(shop.run(1, 4)) == "uuuu"


@pytest.mark.slow
def test_a_day_whose_refund_breaks_an_earlier_day_is_the_one_held(shop):
    with_refunds(shop).deliver(4, name="refunds")
    shop.deliver(3, (1, 400), name="refunds")
    shop.model("marts.net", microbatch(lookback=3) + NET)
    shop.write("dbt_project/tests/positive.sql", "from {{ ref('net') }} where amount < 0")
    assert statuses(shop.run(1, 3)) == "pph"
    assert shop.column("select amount from marts.net") == [100, 100]


@pytest.mark.slow
def test_an_event_time_in_the_data(shop, batches):
    shop.source(columns={"id": "bigint", "happened": "timestamp"})
    history = [(10 + n, f"2023-0{n}-15 08:00") for n in range(1, 8)]
    for n, rows in {
        1: [(1, f"{day(1)} 03:00"), *history],
        2: [(2, f"{day(2)} 03:00")],
        3: [(3, f"{day(3)} 03:00"), (4, f"{day(1)} 09:00"), (5, f"{day(2)} 23:30")],
    }.items():
        shop.deliver(n, *rows, header="id,happened")
    shop.model("staging.events", "{{ config(event_time='happened') }} select id, happened from " + ORDERS)
    events, old = "{{ ref('events') }}", {"event_time": "happened", "begin": "2015-01-01"}
    models = {
        "late": microbatch(**old, lookback=2) + f"select id, happened from {ORDERS}",
        "by_day": microbatch(**old) + f"from {events}",
        "by_hour": microbatch(**old | {"begin": "2023-01-01"}, batch_size="hour") + f"from {events}",
        "by_year": microbatch(**old, batch_size="year", lookback=0) + f"from {events}",
        "anew": microbatch(**old, full_refresh=True) + f"from {events}",
        "counted": microbatch(
            **old, batch_size="month", post_hook="update {{ this }} set id = id + 100 where id = 1"
        )
        + f"select count(*) over () as id, happened from {events}",
    }
    for name, sql in models.items():
        shop.model(f"marts.{name}", sql)
    assert errors(shop.run(1, 3)) == []
    before = [number for number, _ in history]
    assert {name: shop.column(f"select id from marts.{name}") for name in models} == {
        "late": [1, 2, 3, 4, 5, *before],
        "by_day": [1, 2, 3, 5, *before],
        "by_hour": [1, 2, 3, *before],
        "by_year": [1, 2, 3, 4, 5, *before],
        "anew": [1, 2, 3, 4, 5, *before],
        "counted": [5] * 5 + [101] * 7,
    }
    assert batches.count("by_day") == 6
    assert len(batches) < 70


def test_a_daily_model_on_a_time_in_the_data_takes_rows_that_are_a_day_late(shop):
    shop.source(columns={"id": "bigint", "happened": "date"})
    shop.deliver(1, (1, day(1)), header="id,happened")
    shop.deliver(2, (2, day(2)), (3, day(1)), header="id,happened")
    shop.model("staging.events", "{{ config(event_time='happened') }} select id, happened from " + ORDERS)
    shop.model("marts.dated", microbatch() + "select happened as _day, id from {{ ref('events') }}")
    assert statuses(shop.run(1)) + statuses(shop.run(2)) == "pp"
    assert shop.rows("select day(_day), id from marts.dated") == [(1, 1), (1, 3), (2, 2)]
