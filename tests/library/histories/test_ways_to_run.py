"""Warm or cold, with one worker or many, a generated history gives the same lake after every run."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.state import outcomes
from tests.library.histories.test_histories import PIPELINES, STEPS, History
from tests.library.warm.machine import Machine, eventually
from tests.library.workspace import day

pytestmark = pytest.mark.slow

# Each is compared with one cold process.
WAYS = [("warm", 3), ("cold", 2), ("warm", 1)]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(max(3, metafunc.config.getoption("--histories") // 2)))


@pytest.fixture(scope="module")
def warm():
    with Machine.made() as machine:
        yield machine


class Twins(History):
    """Each run is made first as a command, into a second lake."""

    def __init__(self, shop, seed, variables, folder):
        super().__init__(shop, seed)
        self.variables = variables
        self.second = {"HEADWATER_LAKE": f"{folder}/lake", "HEADWATER_DATABASE": f"sqlite:///{folder}/db"}

    def run(self, feed, first, last=None):
        dates = ["--from", str(day(first)), "--to", str(day(last or first))]
        done = subprocess.run(
            [Path(sys.executable).with_name("headwater"), "run", feed.pipeline, *dates],
            cwd=self.shop.root,
            env=os.environ | self.variables | self.second,
            capture_output=True,
            text=True,
        )
        assert done.returncode in (0, 3, 4), done.stderr
        passed, expected = super().run(feed, first, last), self.lake()
        with patch.dict(os.environ), patch.object(self.shop, "environment", self.second):
            found = self.lake()
        for part in expected:
            assert found[part] == expected[part], part
        return passed

    def lake(self):
        lake = Lake(self.shop.project.settings)
        draft = Draft(Published(lake))
        held = [outcome for pipeline in PIPELINES for outcome in outcomes.unsettled(lake.database, pipeline)]
        return {
            "rows": self.shop.tables(),
            "heads": {name: replace(head, metadata_location=None) for name, head in draft.heads.items()},
            "partitions": [
                (p.table, p.day, p.release, p.rows, p.schema, p.fingerprint, p.reads, p.profile)
                for name in sorted(draft.heads)
                for p in draft.partitions(name, draft.days(name))
            ],
            "findings": [(o.day, o.status, [(f.check, f.day, f.message) for f in o.findings]) for o in held],
        }


def test_the_lake_is_that_of_one_cold_process(shop, seed, warm, tmp_path):
    start, workers = WAYS[seed % len(WAYS)]
    variables = {"HEADWATER_WORKERS": str(workers), **(warm.variables if start == "warm" else {})}
    history = Twins(shop, 100 + seed, variables, tmp_path)
    for feed in history.feeds:
        for n in (1, 2):
            history.deliver(feed, n)
        history.run(feed, 1, 2)
        assert start == "cold" or eventually(warm.sockets)
    steps = [history.next_days, history.late_or_corrected, history.edit]
    for step in history.random.choices(steps, [3, 2, 3], k=STEPS // 2):
        step()
    history.assert_right()
