"""`headwater serve`, as a process on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pyarrow as pa
import pytest
import requests

from tests.library.features.serving import noon, publish
from tests.library.workspace import Workspace

TOKEN = "t0ken-for-tests"
SPEC = {"entity": "email", "event_time": "seen"}
QUESTION = {"views": ["spend"], "requests": [{"email": "zyxxyz"}]}


def spend(n):
    return f"select 'zyxxyz' as email, date '2024-01-0{n}' as seen, {n}.10 as amount, 'nan'::double as odd"


@contextmanager
def serving(shop, *options):
    command = [sys.executable, "-m", "headwater", "-C", shop.root, "serve", "--port", "0", "--json", *options]
    environment = os.environ | shop.environment | {"HEADWATER_TOKEN": TOKEN}
    with (
        (shop.root / "serve.log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True) as process,
        requests.Session() as client,
    ):
        try:
            client.url = json.loads("".join(process.stdout.readline() for _ in range(3)))["url"]
            client.trust_env, client.headers["authorization"] = False, f"Bearer {TOKEN}"
            yield client
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("served") / "shop")
    publish(shop.project, {"spend": (SPEC, {1: spend(1), 2: spend(2)})})
    asked = pa.table({"email": ["zyxxyz"] * 2, "at": [noon(1), noon(2)], "items": [0, 10]})
    scaled = {name: {"scale": "minmax"} for name in ("amount", "items")}
    shop.project.training_set("spend", asked, at="at", name="model", transforms=scaled)
    with serving(shop) as client:
        client.shop = shop
        yield client


def ask(client, **changes):
    return client.post(f"{client.url}/features", json=QUESTION | changes)


@pytest.mark.slow
def test_views_and_training_sets_are_served_on_loopback(client):
    assert client.url.startswith("http://127.0.0.1:")
    assert ask(client).json() == {"release": 1, "rows": [{"amount": "2.10", "odd": "NaN"}]}
    assert ask(client, at="2024-01-01T12:00").json()["rows"][0]["amount"] == "1.10"
    (row,) = ask(client, views=["model"], requests=[{"email": "zyxxyz", "items": 5}]).json()["rows"]
    assert row == {"items": 0.5, "amount": 1.0, "odd": "NaN"}


@pytest.mark.parametrize("header", [None, "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, "Bearer é"])
def test_only_the_health_route_is_open(client, header):
    headers = {"authorization": header}
    for path in ("features", "elsewhere", "health/"):
        assert client.post(f"{client.url}/{path}", json=QUESTION, headers=headers).status_code == 401
    assert client.get(f"{client.url}/health", headers=headers).json() == {"status": "ok", "release": 1}


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"views": ["spnd"]}, 400, "Did you mean"),
        ({"views": ["model"]}, 400, "need the column 'items'"),
        ({"views": ["model"], "requests": [{"email": "a", "items": "many"}]}, 400, "does not fit"),
        ({"requests": [{}]}, 400, "looked up by email"),
        ({"requests": [{"email": ["a"]}]}, 400, "cannot be read as VARCHAR"),
        ({"requests": "all"}, 400, "requests"),
        ({"when": "now"}, 400, "'when'"),
        ({"at": "soon"}, 400, "not a time"),
        ({"requests": [{"email": "a"}] * 1001}, 413, "1,000"),
        ({"requests": [{"email": "a" * 2**20}]}, 413, "bytes"),
    ],
)
def test_a_bad_request_is_told_why(client, changes, status, words):
    response = ask(client, **changes)
    assert response.status_code == status and words in response.json()["error"]


def test_bodies_that_are_not_json_or_have_no_length(client):
    for body, status in ((b"{", 400), (b"[" * 100_000, 400), (b"\xff", 400), (iter([b" " * 2**19] * 3), 413)):
        assert client.post(f"{client.url}/features", data=body).status_code == status


@pytest.mark.slow
def test_it_starts_on_an_empty_lake_catches_up_and_logs_values_but_no_key(shop):
    with serving(shop, "--log", "100%") as client:
        assert client.get(f"{client.url}/health").json() == {"status": "ok", "release": None}
        assert "Nothing is published" in ask(client).json()["error"]
        publish(shop.project, {"spend": (SPEC, {1: spend(1)})}, follow=False)
        assert ask(client).json()["release"] == 1
        publish(shop.project, {"spend": (SPEC, {2: spend(2)})}, follow=False)
        deadline = time.monotonic() + 30
        while client.get(f"{client.url}/health").json()["release"] != 2:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert ask(client).json()["rows"][0]["amount"] == "2.10"
        assert client.get(f"{client.url}/features/zyxxyz?email=zyxxyz").status_code == 404
    log = (shop.root / "serve.log").read_text()
    assert "POST /features 200" in log and "zyxxyz" not in log and TOKEN not in log
    assert shop.project.skew().lookups == 2


def test_a_training_set_that_is_made_again_is_taken_up(client):
    project, asked = client.shop.project, pa.table({"email": ["zyxxyz"], "at": [noon(1)]})
    project.training_set("spend", asked, at="at", name="again")
    with project.online("again") as reader:
        assert ask(client, views=["again"]).json()["rows"][0]["odd"] == "NaN"
        project.drop_training_set("again")
        project.training_set("spend", asked, at="at", name="again", transforms={"odd": {"impute": 0}})
        deadline = time.monotonic() + 30
        while ask(client, views=["again"]).json()["rows"][0]["odd"] != 0:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert not reader.training_set.fitted


def test_it_does_not_start_without_a_token_or_on_a_port_in_use(shop, client, monkeypatch):
    port = client.url.rpartition(":")[2]
    for token, words in (("", "HEADWATER_TOKEN"), (" ", "HEADWATER_TOKEN"), (TOKEN, "Cannot listen")):
        monkeypatch.setenv("HEADWATER_TOKEN", token)
        done = shop.cli("serve", "--port", port)
        assert done.exit_code == 1 and words in done.output
