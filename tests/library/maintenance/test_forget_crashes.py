"""An erasure that is cut short leaves the lake readable, and the same request finishes it."""

import errno
import signal
import subprocess
import sys
from itertools import count

import pytest

from headwater.lake.store import Lake
from headwater.project.errors import TransientError
from tests.library.maintenance.forgetting import ANN, HEADER, MARKER, PEOPLE, contents, kept, traces
from tests.library.workspace import statuses

# A pattern, so that a second try cannot learn the identifier from the condition.
WHERE = f"email like '{MARKER}%'"
DYING = """
import os, pkgutil, signal, sys, headwater
owner, name = pkgutil.resolve_name(sys.argv[3]), sys.argv[4]
original = getattr(owner, name)
setattr(owner, name, lambda *a, **k: (original(*a, **k), os.kill(os.getpid(), signal.SIGKILL)))
headwater.open(sys.argv[1]).forget("orders", sys.argv[2])
"""


@pytest.fixture
def lake(shop):
    shop.source(columns=PEOPLE)
    for n in (1, 2):
        shop.deliver(n, (n, "bob@x", 1), *[(9, ANN, 1)] * 5, header=HEADER)
        shop.run(n)
    shop.project.rollback(1, reason=f"{ANN} complained")
    return shop


def ids(shop):
    return [sorted({row[0] for row in contents(shop, n)["raw.orders"]}) for n in kept(shop)[:3]]


def assert_can_be_finished(shop):
    assert ids(shop) in ([[1, 9], [1, 2, 9], [1, 9]], [[1], [1, 2], [1]])
    shop.project.forget("orders", WHERE)
    assert (ids(shop), traces(shop)) == ([[1], [1, 2], [1]], set())
    assert [(e.records, e.finished) for e in shop.project.erasures()] == [(10, True)]
    assert statuses(shop.run(1, 2)) == "uh"


@pytest.mark.slow
@pytest.mark.parametrize(
    "after",
    [
        ("headwater.state.erasures", "add"),
        ("headwater.ingest.delivery_store:DeliveryStore", "screen"),
        ("headwater.lake.publish", "swap_pointer"),
        ("headwater.maintenance.erasure.forget", "commit"),
        ("headwater.maintenance.erasure.remains", "remove_files"),
    ],
)
def test_after_a_kill(lake, after):
    done = subprocess.run([sys.executable, "-c", DYING, lake.root, WHERE, *after])
    assert done.returncode == -signal.SIGKILL
    assert_can_be_finished(lake)


@pytest.mark.parametrize("room", [1, 3, 5])
def test_after_a_full_disk(lake, monkeypatch, room):
    put, files = Lake.put, count()

    def put_while_there_is_room(*arguments):
        if next(files) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(*arguments)

    with monkeypatch.context() as patch, pytest.raises(TransientError, match="No space"):
        patch.setattr(Lake, "put", put_while_there_is_room)
        lake.project.forget("orders", WHERE)
    assert_can_be_finished(lake)
