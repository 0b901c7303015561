"""Pushes to `headwater serve`, as a process on loopback."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests

from tests.library.features.test_serve import TOKEN, serving
from tests.library.workspace import day

pytestmark = pytest.mark.slow

CLIENTS = 8


def lines(*ids):
    return "".join(json.dumps({"id": n, "amount": 1}) + "\n" for n in ids)


def test_each_answer_has_its_status(shop):
    shop.source(push=True, max_backlog_mb=100 / 2**20)
    with serving(shop) as client:

        def post(body, path="orders?date=2024-01-01", **headers):
            return client.post(
                f"{client.url}/sources/{path}",
                body,
                headers={k.replace("_", "-"): v for k, v in headers.items()},
            )

        first = post(lines(1, "x"), idempotency_key="a")
        assert (first.status_code, first.json()) == (
            200,
            {
                "accepted": 1,
                "days": {"2024-01-01": 1},
                "rejected": [{"line": 2, "reasons": ["id is not a valid bigint"]}],
                "repeated": False,
            },
        )
        assert post(lines(1, "x"), idempotency_key="a").json() == first.json() | {"repeated": True}
        refusals = [
            post(lines(2), idempotency_key="a"),
            post(lines(2), authorization="Bearer other"),
            post(lines(2), "nothing"),
            post(lines(2), "orders?day=2024-01-01"),
            post(lines(2), "orders?date=soon"),
            post(lines("x")),
            post("\n" * 100_001),
            post(lines(*range(5))),
        ]
        assert [refusal.status_code for refusal in refusals] == [409, 401, 404, 400, 400, 422, 413, 429]
        assert refusals[-1].headers["retry-after"] == "60"
    assert shop.column("select id from live.orders") == [1]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_through_kills_every_acknowledged_row_is_published_once(shop, request, database):
    if database == "postgres":
        shop.environment = {
            "HEADWATER_DATABASE": request.getfixturevalue("postgres").new_database(),
            "HEADWATER_LAKE": str(shop.root / "lake"),
        }
        request.addfinalizer(
            lambda names=tuple(shop.environment): [os.environ.pop(name, None) for name in names]
        )
    shop.source(push=True, learned="off")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "headwater", "-C", shop.root, "serve", "--port", str(port)]
    environment = os.environ | shop.environment | {"HEADWATER_TOKEN": TOKEN}
    acknowledged, cut_off, batches, is_over = [], [], count(), []

    def send():
        """Each batch is sent until it is acknowledged, as a forwarder would."""
        with requests.Session() as client:
            client.trust_env = False
            while not is_over:
                batch = next(batches)
                ids, url = (
                    range(20 * batch, 20 * batch + 20),
                    f"http://127.0.0.1:{port}/sources/orders?date={day(1 + batch % 2)}",
                )
                headers = {"authorization": f"Bearer {TOKEN}", "idempotency-key": str(batch)}
                for _ in range(2000):
                    with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                        assert client.post(url, lines(*ids), headers=headers).json()["accepted"] == 20
                        acknowledged.extend(ids)
                        break
                    cut_off.append(batch)
                    time.sleep(0.05)

    chance, kills = random.Random(0), request.config.getoption("--crashes") * 2
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients, runs = [pool.submit(send) for _ in range(CLIENTS)], []
        for left in range(kills, -1, -1):
            with subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as server:
                try:
                    before = len(acknowledged)
                    while len(acknowledged) == before and not any(client.done() for client in clients):
                        time.sleep(0.01)
                    if left % 2 and all(run.done() for run in runs):
                        runs.append(pool.submit(shop.run, 1, 2))
                    time.sleep(chance.uniform(0, 0.3))
                    if not left:
                        is_over.append(True)
                        for work in (*clients, *runs):
                            work.result()
                finally:
                    server.kill()
    assert shop.run(1, 2).settled and cut_off
    assert (
        shop.column("select id from raw.orders")
        == sorted(acknowledged)
        == shop.column("select id from live.orders")
    )
