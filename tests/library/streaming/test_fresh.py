"""Fresh feature views, through dbt and real runs."""

import json
import random
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from headwater.extensions.features.skew import Reason
from tests.library.features.conftest import store  # noqa: F401
from tests.library.features.serving import noon
from tests.library.features.test_serve import serving
from tests.library.workspace import Workspace, at_most, daily, day, statuses

pytestmark = pytest.mark.slow

ORDERS = "{{ source('raw', 'orders') }}"
SPEC = {"entity": "id", "event_time": "seen", "fresh": True}
COLUMNS = {"id": "bigint", "friend": "bigint", "amount": "bigint", "note": "text"}
IDS = [{"id": n} for n in range(8)]


def whole(materialized="table", **spec):
    return f"{{{{ config(materialized='{materialized}', meta={{'features': {SPEC | spec!r}}}) }}}}\n"


# Each shape of path, and of SQL.
VIEWS = {
    "totals": whole() + "select id, max(_day) as seen, sum(amount) as total, count(_row_id) as orders "
    "from {{ ref('stg') }} group by all",
    "shares": whole("view") + "select id, max(_day) as seen, sum(amount) / sum(sum(amount)) over () as share "
    "from {{ ref('stg') }} group by id",
    "gifts": whole() + "select who as id, max(_day) as seen, sum(amount) as moved from "
    f"(select unnest([id, friend]) as who, _day, amount from {ORDERS}) group by all",
    "days": daily(features=SPEC | {"ttl": "1d"})
    + "select _day, id, _day as seen, sum(amount * rate) as spent from {{ ref('sums') }} "
    "join {{ ref('rates') }} using (id) group by all",
    "rolling": daily(features=SPEC, lookback_days=1)
    + "select t._day, s.id, t._day as seen, sum(s.amount) as recent "
    "from {{ ref('sums').render() }} as s, (from {{ source('raw', 'ticks') }}) as t group by all",
    "against": daily(features=SPEC)
    + "select _day, id, _day as seen, amount - most as behind from {{ ref('sums') }}, {{ ref('record') }}",
    "small": whole()
    + f"select id, min(_day) as seen, count(*) as few from {ORDERS} group by id having few < 3",
}


def push(shop, n, *rows):
    shop.project.push("orders", [dict(zip(COLUMNS, row, strict=False)) for row in rows], day=day(n))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("fresh") / "shop")
    shop.source(columns=COLUMNS, push=True)
    shop.suite("raw.orders", at_most("amount", 1000))
    shop.model("features.totals", VIEWS["totals"])
    shop.model("features.shares", VIEWS["shares"])
    checked = "amount + coalesce(nullif(note, 'zyxxyz')::int, 0) as amount"
    shop.model(
        "staging.stg", f"{{{{ config(materialized='view') }}}} select * replace ({checked}) from {ORDERS}"
    )
    push(shop, 1, (1, 2, 10), (2, 1, 30))
    assert statuses(shop.run(1)) == "p"
    return shop


@pytest.fixture
def fresh(shop, started):
    shop.become_copy_of(started)
    return shop


def totals(shop, **options):
    """Of entities 1 to 3, with a star if it is provisional."""
    with shop.project.online("totals") as reader:
        served = reader.get_many(IDS[1:4], **options)
    pairs = zip(served.rows, served.provisional, strict=True)
    return " ".join(f"{row['total'] or '-'}{'*' if marks else ''}" for row, marks in pairs)


def eventually(look, wanted):
    deadline = time.monotonic() + 30
    while (found := look()) != wanted and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found == wanted


def test_provisional_values_are_those_that_the_release_then_gives(shop):
    shop.source(columns=COLUMNS, push=True)
    shop.write("dbt_project/seeds/rates.csv", "id,rate\n" + "".join(f"{n},{n + 1}\n" for n in range(7)))
    shop.model(
        "staging.stg", f"{{{{ config(materialized='view') }}}} select * from {ORDERS} where amount > 1"
    )
    shop.model("marts.sums", daily() + f"select _day, id, sum(amount) as amount from {ORDERS} group by all")
    shop.model(
        "marts.record", "{{ config(materialized='table') }} select max(amount) as most from {{ ref('sums') }}"
    )
    for name, sql in VIEWS.items():
        shop.model(f"features.{name}", sql)
    shop.source("ticks", pipeline="clock")
    for n in (1, 2, 3):
        shop.deliver(n, (0, 0), name="ticks")
    assert statuses(shop.run(1, 3, "clock")) == "ppp"
    push(shop, 1, (1, 2, 10), (2, 1, 30), (7, 1, 5))
    assert statuses(shop.run(1)) == "p"
    chance, project = random.Random(5), shop.project
    moments = [None, noon(3), noon(5)]
    with project.online(list(VIEWS)) as reader:
        # One new day; then a new day among late rows for published ones.
        for last, days in [(2, [2] * 5), (3, [1, 3, 2, 3, 1, 3])]:
            before = reader.get_many(IDS)
            for n in days:
                push(
                    shop, n, *((chance.randrange(7), chance.randrange(8), chance.randrange(99)) for _ in "ab")
                )
                reader._service.catch_up()
            streamed = [reader.get_many(IDS, at) for at in moments]
            assert reader.get_many(IDS, gated=True).rows == before.rows != streamed[0].rows
            for was, row, marks in zip(before.rows, streamed[0].rows, streamed[0].provisional, strict=True):
                assert {name for name in row if row[name] != was[name]} <= set(marks)
            assert set(statuses(shop.run(last))) == {"p"}
            released = [reader.get_many(IDS, at) for at in moments]
            assert [each.rows for each in released] == [each.rows for each in streamed]
            assert not any(released[0].provisional)


def test_a_release_replaces_values_and_a_hold_or_a_rollback_withdraws_them(store, fresh):  # noqa: F811
    push(fresh, 2, (1, 0, 5))
    push(fresh, 3, (1, 0, 100), (3, 0, 7))
    assert (totals(fresh), totals(fresh, gated=True)) == ("115* 30 7*", "10 30 -")
    asked = pa.table({"id": [1], "at": [noon(9)]})
    assert fresh.project.training_set("totals", asked, at="at").to_arrow()["total"].to_pylist() == [10]
    with fresh.project.online("totals") as reader:
        reader._service.close()  # so that only the run moves the store
        assert statuses(fresh.run(2)) == "p"
        assert [reader.get(IDS[1], gated=gated)["total"] for gated in (False, True)] == [115, 15]
        push(fresh, 3, (2, 0, 5000))
        assert statuses(fresh.run(3)) == "h"
        assert reader.get(IDS[1])["total"] == 15
    push(fresh, 3, (1, 0, 1))
    push(fresh, 4, (2, 0, 1))
    assert totals(fresh) == "15 31* -"
    fresh.project.rollback(1, reason="wrong", user="ada")
    assert totals(fresh) == "10 31* -"
    assert statuses(fresh.run(3))[-1] == "h" and statuses(fresh.approve(3)) == "p"
    assert (totals(fresh), totals(fresh, gated=True)) == ("111 5031* 7", "111 5030 7")


def test_the_server_keeps_values_fresh_and_passes_over_a_row_that_fails(fresh):
    push(fresh, 2, (1, 0, 5))  # while no server runs
    with serving(fresh, "--log", "100%") as client:

        def ask(**more):
            question = {"views": ["totals"], "requests": IDS[1:4], **more}
            answer = client.post(f"{client.url}/features", json=question).json()
            return [row["total"] and int(row["total"]) for row in answer["rows"]], answer["provisional"]

        def post(*rows):
            body = "\n".join(json.dumps(dict(zip(COLUMNS, row, strict=False))) for row in rows)
            assert client.post(f"{client.url}/sources/orders?date={day(2)}", body).status_code == 200

        marked = ["total", "orders"]
        assert ask() == ([15, 30, None], [marked, [], []])
        assert ask(gated=True) == ([10, 30, None], [[], [], []])
        post((3, 0, 1))
        eventually(ask, ([15, 30, 1], [marked, [], marked]))
        push(fresh, 2, (3, 0, 1))  # by another process
        eventually(lambda: ask()[0], [15, 30, 2])
        post((1, 0, 1), (2, 0, 1, "a-secret"), (3, 0, 1))
        eventually(lambda: ask()[0], [16, 30, 3])
        eventually(lambda: client.get(f"{client.url}/health").json()["status"], "degraded")
        assert statuses(fresh.run(2)) == "h"
        assert ask() == ([10, 30, None], [[], [], []])
        eventually(lambda: client.get(f"{client.url}/health").json()["status"], "ok")
    log = (fresh.root / "serve.log").read_text()
    assert "features.totals: its SQL raised ConversionException" in log and "a-secret" not in log
    skew = fresh.project.skew()
    assert ({reason for each in skew.features for reason in each.reasons}, skew.worst) == (
        {Reason.PROVISIONAL},
        0,
    )


def test_the_command_says_which_values_are_provisional(fresh):
    push(fresh, 2, (2, 0, 60))
    get = ("features", "get", "totals", "shares", "-k", "id=1")
    assert [line.split() for line in fresh.cli(*get).stdout.splitlines()[2:]] == [
        ["total", "10", "gated"],
        ["orders", "1", "gated"],
        ["share", "0.1", "provisional"],
    ]
    assert json.loads(fresh.cli(*get, "--json").stdout)["provisional"] == ["share"]
    assert json.loads(fresh.cli(*get, "--json", "--gated").stdout)["features"]["share"] == 0.25


def test_values_are_worked_out_with_neither_dbt_nor_the_models_files(fresh):
    push(fresh, 2, (1, 0, 5))
    shutil.rmtree(fresh.root / "dbt_project")
    script = (
        "import sys, headwater; found = headwater.open(sys.argv[1]).features('totals', {'id': 1});"
        "print(found['total'], found.provisional, {'dbt', 'pyspark', 'great_expectations'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, fresh.root], text=True)
    assert printed == "15 ['total', 'orders'] set()\n"


def test_forget_leaves_no_provisional_value_of_the_person(fresh):
    push(fresh, 2, (987654321, 0, 5, "zyxxyz"), (1, 0, 5))
    assert fresh.project.features("totals", {"id": 987654321})["total"] == 5
    fresh.project.forget("orders", "note = 'zyxxyz'", reason="asked", user="ada")
    files = [path for path in fresh.project.settings.online_folder.iterdir() if path.is_file()]
    assert files and not any(b"987654321" in path.read_bytes() for path in files)
    assert fresh.project.features("totals", {"id": 987654321})["total"] is None
    assert totals(fresh) == "15* 30 -"


def test_no_value_goes_back_or_counts_a_row_twice_while_runs_take_the_rows(fresh):
    sent, seen, project = [0], [], fresh.project
    with serving(fresh) as client, ThreadPoolExecutor(1) as pool:

        def orders():
            answer = client.post(f"{client.url}/features", json={"views": ["totals"], "requests": [IDS[3]]})
            return answer.json()["rows"][0]["orders"] or 0

        def stream():
            while not done.wait(0.03):
                on = day(2 + sent[0] % 2)
                client.post(
                    f"{client.url}/sources/orders?date={on}", '{"id": 3, "amount": 1}'
                ).raise_for_status()
                sent[0] += 1
                seen.append((orders(), sent[0]))

        done = threading.Event()
        streaming = pool.submit(stream)
        try:
            eventually(lambda: sent[0] > 3, True)
            assert all(project.run("shop", day(n)).release for n in (2, 3))
        finally:
            done.set()
        streaming.result()
        eventually(orders, sent[0])
    assert seen == sorted(seen) and all(counted <= pushed for counted, pushed in seen)
