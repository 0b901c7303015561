"""Every example in docs/reading.md runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.library.workspace import Workspace

pytestmark = pytest.mark.slow

TEXT = (Path(__file__).parents[3] / "docs/reading.md").read_text()
OWN_PYTHON, PYICEBERG, *OTHER_TOOLS, SPARK = re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL)


@pytest.fixture
def shop(new_workspace, monkeypatch):
    """In a folder and on SQLite, as in the examples."""
    monkeypatch.setattr(Workspace, "servers", {})
    for name in ("HEADWATER_DATABASE", "HEADWATER_LAKE"):
        monkeypatch.delenv(name, raising=False)
    return new_workspace()


def follow(shop, *command):
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    environment.pop("SPARK_CONNECT_MODE_ENABLED", None)
    done = subprocess.run(command, cwd=shop.root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_headwaters_own_ways(shop):
    shop.source(key=["id"])
    shop.deliver(1, (1, 10))
    shop.deliver(2, (2, 20))
    shop.run(1, 2)
    shop.deliver(2, (2, 21), (3, 30))
    shop.run(2)
    printed = follow(shop, "bash", "-ec", "".join(re.findall(r"```sh\n(.*?)```", TEXT, re.DOTALL)))
    assert re.search(r"```text\n(.*?)```", TEXT, re.DOTALL)[1] in printed
    assert " 2   20   21\n" in printed
    script = f"{OWN_PYTHON}print(len(arrow), len(pandas), len(polars), total)"
    assert follow(shop, sys.executable, "-c", script) == "1 {'amount': 21}\n3 2 3 61\n"


@pytest.mark.parametrize(
    "example",
    ["", *OTHER_TOOLS, pytest.param(f"{SPARK}orders = orders.toArrow()\n", marks=pytest.mark.needs("java"))],
    ids=["pyiceberg", "polars", "duckdb-batches", "duckdb-files", "spark"],
)
def test_other_tools_follow_renamed_widened_and_replaced_columns(shop, example):
    total = {"type": "bigint", "aliases": ["amount"]}
    for n, columns in enumerate(
        (
            {"id": "integer", "amount": "bigint", "note": "text"},
            {"id": "bigint", "total": total},
            {"id": "bigint", "total": total, "note": "text"},
        ),
        1,
    ):
        shop.source(columns=columns)
        delivered = ("id", "amount", "note")[: len(columns)]
        shop.deliver(n, (n, 10 * n, "x")[: len(columns)], header=",".join(delivered))
        shop.run(n)
    show = "print(sorted((r['id'], r['total'], r['note'], r['_day'].day) for r in pyarrow.table(orders).to_pylist()))"
    full_refresh = "del orders\n" if example else ""
    printed = follow(shop, sys.executable, "-c", f"import pyarrow\n{PYICEBERG}{full_refresh}{example}{show}")
    assert printed == "[(1, 10, 'x', 1), (2, 20, None, 2), (3, 30, 'x', 3)]\n"
