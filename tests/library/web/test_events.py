import gzip
import json
import socket
from contextlib import contextmanager
from threading import Thread
from uuid import uuid4

import pytest
import requests
import uvicorn
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.serde import Serde
from openlineage.client.transport.http import HttpConfig, HttpTransport

from tests.library.web.client import MARKUP, drawn

PATH = "api/v1/lineage"


def event(reads="raw.orders", writes="report"):
    return RunEvent(
        eventType=RunState.COMPLETE,
        eventTime="2024-01-09T00:00:00Z",
        producer="urn:tests",
        run=Run(str(uuid4())),
        job=Job("bi", f"make {writes}"),
        inputs=[InputDataset("headwater://headwater" if "." in reads else "bi", reads)],
        outputs=[OutputDataset("bi", writes)],
    )


def send(client, body, **headers):
    client.http.cookies.clear()
    return client.http.post(
        PATH, content=body, headers={"Authorization": f"Bearer {client.bearer}"} | headers
    )


@contextmanager
def listening(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def test_openlineages_own_transport_joins_the_graph(app, client, copy, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    namespace = f"headwater://{copy.project.settings.name}"

    def emit(user, writes, **options):
        auth = {"type": "api_key", "apiKey": client(user).bearer}
        config = HttpConfig.from_dict({"url": f"{url}/headwater/", "auth": auth, "timeout": 60, **options})
        sent = event(writes=writes)
        sent.inputs[0].namespace = namespace
        return HttpTransport(config).emit(sent)

    with listening(app) as url:
        assert emit("editor", "plain").status_code == 201
        assert emit("editor", MARKUP, compression="gzip").status_code == 201
        for user in ("viewer", "clerk"):
            with pytest.raises(requests.HTTPError, match="403"):
                emit(user, "refused")
    made = {edge.target.table for edge in copy.project.lineage("raw.orders", down=True).edges}
    assert made == {"marts.sales", "bi:plain", f"bi:{MARKUP}"}
    page = client().html("lineage?target=raw.orders")
    assert "bi:plain" in page and MARKUP not in page


def test_a_cookie_is_not_enough(client, copy):
    admin, body, before = client(), Serde.to_json(event()), len(copy.project.events())
    for given in (
        {},
        {"Authorization": "Basic eDp4"},
        {"Authorization": "Bearer "},
        {"Authorization": "Bearer x"},
    ):
        assert admin.http.post(PATH, content=body, headers=given).status_code in (401, 403)
    assert send(admin, body, Origin="http://testserver:81").status_code == 403
    assert len(copy.project.events()) == before


def test_an_event_that_comes_again_is_stored_once(client, copy):
    admin, body = client(), Serde.to_json(event())
    assert [send(admin, body).json() for _ in range(2)] == [
        {"new": 1, "repeated": 0},
        {"new": 0, "repeated": 1},
    ]


def test_bad_bodies_are_refused(client, copy):
    from headwater.web.routes.events import MAX_BYTES

    admin, good, before = client(), Serde.to_json(event()).encode(), len(copy.project.events())
    path = json.dumps(str(copy.write("event.json", good)))
    for body in (
        b"",
        b"{",
        b"\xff",
        b"{}",
        b"[" * 100_000,
        path,
        f"[{path}]",
        good.replace(b"report", rb"\ud800"),
    ):
        assert send(admin, body).status_code == 400, body[:20]
    for body, status in (
        (good, 400),
        (gzip.compress(good)[:-9], 400),
        (gzip.compress(good + b" " * MAX_BYTES), 413),
    ):
        assert send(admin, body, **{"Content-Encoding": "gzip"}).status_code == status
    assert send(admin, good + b" " * MAX_BYTES).status_code == 413
    assert send(admin, good, **{"Content-Encoding": "br"}).status_code == 415
    assert len(copy.project.events()) == before


def test_a_large_graph_is_drawn_as_a_neighbourhood(client, copy):
    from headwater.api.views.neighbourhood import MOST_TABLES

    chain = [event(f"t{n}", f"t{n + 1}") for n in range(100)]
    fan = [event("t50", f"leaf{n}") for n in range(100)]
    copy.project.import_events(map(Serde.to_dict, [*chain, *fan]))
    admin = client()
    turns = [drawn(admin.html(f"lineage?target=bi:t50&turn={turn}"))[0] for turn in range(8)]
    assert all(len(tables) == MOST_TABLES and tables["bi:t50"]["more_readers"] > 80 for tables in turns)
    assert set().union(*turns) >= {"bi:t51", *(f"bi:leaf{n}" for n in range(100))}
