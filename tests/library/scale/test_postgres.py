"""What differs when the catalog is in PostgreSQL."""

import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Barrier, Event

import pytest
import sqlalchemy as sa

from headwater.project.errors import HeadwaterError, ProjectError, TransientError
from headwater.state import schema
from headwater.state.database import Database
from tests.library.lineage.test_graph import edges, event
from tests.library.scale.workers import worker
from tests.library.servers import free_port
from tests.library.workspace import day, statuses


def at_once(act, items):
    start = Barrier(len(items))

    def act_with_the_rest(item):
        start.wait()
        return act(item)

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(act_with_the_rest, items))


@pytest.mark.slow
def test_workers_that_start_at_once_make_one_lake_and_all_publish(shop, on_postgres, on_s3):
    shop.source(late_days=0)  # or a run that starts over may take another's day as a skipped one
    for n in (1, 2, 3, 4):
        shop.deliver(n, (n, 5))
    projects = {n: worker(shop.root, landing=True) for n in (1, 2, 3, 4)}
    results = at_once(lambda n: projects[n].run("shop", day(n)), projects)
    assert sorted(result.release.number for result in results) == [1, 2, 3, 4]
    assert shop.days("raw.orders") == [1, 2, 3, 4]


def test_the_same_rows_in_opposite_orders_do_not_deadlock(shop, on_postgres):
    rows = [{"key": str(n), "body": "1"} for n in range(2000)]
    database = Database(shop.project.settings)
    at_once(lambda some: database.add_missing(schema.known, some), [rows, rows[::-1]])
    assert shop.in_catalog("select count(*) from known") == [(2000,)]


def test_events_of_one_run_that_come_at_once_add_up(shop, on_postgres):
    project = shop.project
    project.releases()
    for n in range(5):
        halves = [event("START", [f"a{n}"], [], run=str(n)), event("COMPLETE", [], [f"b{n}"], run=str(n))]
        at_once(project.import_events, halves)
        assert edges(shop, f"b{n}") == [(f"db:a{n}", f"db:b{n}")]


def test_the_longest_names_fit_and_longer_ones_are_refused(shop, on_postgres):
    random = Random(0)
    one, other, too_long = (
        "".join(chr(random.randrange(0x4E00, 0x9FFF)) for _ in range(n)) for n in (399, 399, 400)
    )
    assert shop.project.import_events(event("COMPLETE", [one], [other])).new == 1
    with pytest.raises(HeadwaterError, match="over 1,200 bytes"):
        shop.project.import_events(event("COMPLETE", [one], [too_long]))


def test_nul_and_wide_numbers(shop, on_postgres):
    shop.write(
        f"landing/orders/{day(1)}.csv", b'{"id": 1, "note": "a\\u0000b", "x\\u0000": 1}\n{"id": "\\u0000"}\n'
    )
    shop.source(columns={"id": "bigint", "note": "text"}, format="json")
    assert statuses(shop.run(1)) == "h"
    shop.project.approve("shop", day(1), reason="a\0b")
    assert shop.project.releases()[0].approvals[0].reason == "a\0b"
    assert shop.column("select note from raw.orders") == ["a\0b"]
    assert shop.cli("lineage", "raw.orders\0").exit_code == 2
    assert shop.cli("lineage", "raw.orders", "--release", 2**40).exit_code == 2


def test_airflows_spelling_of_the_url(shop, postgres, monkeypatch):
    monkeypatch.setenv("HEADWATER_DATABASE", postgres.new_database().replace("postgresql:", "postgres:"))
    assert shop.project.releases() == []


@pytest.mark.parametrize(
    ("url", "kind", "message"),
    [
        (lambda server: server.url(password="wr0ng-s3cr"), ProjectError, "authentication failed"),
        (lambda server: server.url("nope"), ProjectError, "does not exist"),
        (lambda server: server.url(password="a@s3cr"), ProjectError, "%40"),
        (lambda server: server.url(password="a@s3cr/x"), ProjectError, "%40"),
        (lambda server: "postgresql://shop:s3cr", ProjectError, "must be"),
        (lambda server: server.url().replace("postgresql", "mysql"), ProjectError, "must be"),
        (lambda server: server.url().replace(str(server.port), str(free_port())), TransientError, "refused"),
    ],
)
def test_a_database_that_cannot_be_used(shop, postgres, monkeypatch, url, kind, message):
    monkeypatch.setenv("HEADWATER_DATABASE", url(postgres))
    with pytest.raises(kind, match=message) as raised:
        shop.project.releases()
    assert "s3cr" not in "".join(traceback.format_exception(raised.value)) + repr(shop.project.settings)


def test_a_missing_driver_names_the_extra(shop, on_postgres, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(ProjectError, match="`postgres` extra"):
        shop.project.releases()


@pytest.mark.slow
def test_a_server_that_stops_fails_the_run_and_one_that_restarts_does_not(shop, on_postgres):
    shop.source()
    shop.deliver(1, (1, 5))
    project = shop.project
    project.progress = lambda step: step == "publishing" and on_postgres.stop()
    try:
        with pytest.raises(TransientError):
            project.run("shop", day(1))
    finally:
        on_postgres.start()
    project.progress = lambda step: step == "publishing" and (on_postgres.stop(), on_postgres.start())
    assert project.run("shop", day(1)).release.number == 1


def test_a_push_that_stalls_before_its_commit_is_erased_too(on_postgres, shop):
    shop.source(push=True)
    shop.project.push("orders", [{"id": 7, "amount": 1}, {"id": 8, "amount": 1}], day=day(1))
    shop.run(1)
    project, stalled, past_the_seal = shop.project, Event(), Event()

    def stall(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO pushes"):
            stalled.set()
            waits = "select from pg_stat_activity where wait_event = 'transactionid'"
            while not (past_the_seal.wait(0.02) or on_postgres.execute(waits)):
                pass

    def progress(step):
        if step == "profiling":
            pushed.append(pool.submit(shop.project.push, "orders", [{"id": 7, "amount": 2}], day=day(2)))
            assert stalled.wait(60)
        elif step == "publishing":
            past_the_seal.set()

    project.progress, pushed = progress, []
    sa.event.listen(sa.Engine, "after_cursor_execute", stall)
    try:
        with ThreadPoolExecutor(1) as pool:
            project.forget("orders", "id = 7")
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", stall)
    assert pushed[0].result().accepted == 1
    assert shop.column("select id from live.orders") == [8]
