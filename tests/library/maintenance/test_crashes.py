"""Whenever a verb is killed, or the disk fills, the lake is as before it or as after it, and the next try finishes.

`--crashes 25` makes it 300 kills on each database.
"""

import random
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from tests.library.branching.building import build
from tests.library.lake.test_iceberg import assert_agree
from tests.library.maintenance.victim import carry_out
from tests.library.workspace import Workspace, at_most, day

TAGGED = 1
VERBS = {
    "run": ("run", ("shop", day(8)), {}),
    "repair": ("repair", ("raw.orders", day(1)), {}),
    "rollback": ("rollback", (TAGGED,), {}),
    "maintain": ("maintain", (), {"retention": "0"}),
}
BRANCH_VERBS = {"preview": ("preview", ("change",), {}), "promote": ("promote", ("change",), {})}
WINDOW = "return raw_orders.withColumn('_day', F.lit(day))"


class Scene:
    """A lake with history, small files and a held day, which can be put back as it was."""

    def __init__(self, folder, postgres):
        self.shop, self._copy, self._postgres = Workspace(folder / "shop"), folder / "copy", postgres
        shop = self.shop
        self._database = postgres and postgres.new_database()
        shop.environment = {"HEADWATER_DATABASE": self._database or "", "HEADWATER_LAKE": ""}
        shop.source(late_days=0)
        shop.source("stock", load="merge", key=["id"], late_days=0)
        shop.suite("raw.orders", at_most("amount", 100))
        shop.job("window", "raw_orders, day", WINDOW, lookback_days=1)
        shop.model("marts.total", "select sum(amount) as total from {{ source('clean', 'window') }}")
        for n in range(1, 9):
            shop.deliver(n, (n, 500 if n == 7 else n))
            shop.deliver(n, (n, n), name="stock")
        shop.run(1, 4)
        shop.project.tag("kept", TAGGED)
        self._move_on()
        shutil.copytree(shop.root, self._copy)

    def _move_on(self):
        self.shop.run(5)
        self.shop.run(6, 7)
        self.shop.deliver(1, (1, 50))

    def is_due(self, name):
        """Whether a verb can be carried out once more."""
        return True

    def reset(self):
        shutil.rmtree(self.shop.root)
        shutil.copytree(self._copy, self.shop.root)
        if self._postgres:
            self.shop.environment["HEADWATER_DATABASE"] = self._postgres.new_database(self._database)
        return self.shop.project.settings.root

    def state(self):
        """The rows of the latest release, of the tagged one and of the held day, and which days are held."""
        project = self.shop.project
        lake, rows = Lake(project.settings), []
        with lake.connect() as connection:
            for draft in (Draft(Published(lake)), Draft(Published(lake, TAGGED))):
                queries = draft.relations(draft.heads).items()
                rows.append({name: sorted(connection.sql(query).fetchall()) for name, query in queries})
        for table in rows[0]:
            assert_agree(self.shop, table)
        held = [outcome.day for outcome in project.status().pipelines[0].held]
        return rows, held, project.sql("from raw.orders order by all", held=day(7))

    def files(self):
        """What a round of upkeep leaves. Equal counts mean that nothing was lost, and that no orphan stays."""
        for _ in range(2):  # the first compacts, and the second sweeps what that replaced
            done = self.shop.project.maintain(retention="0")
        return {usage.name: usage.files for usage in done.layers if usage.name != "scratch"}


class BranchScene(Scene):
    """The same, with a branch that production has moved on from."""

    def _move_on(self):
        edited = f"{WINDOW}.withColumn('amount', F.col('amount') * 10)"
        self.shop.job("window", "raw_orders, day", edited, lookback_days=1)
        build(self.shop)
        self.shop.job("window", "raw_orders, day", WINDOW, lookback_days=1)
        super()._move_on()
        self.shop.job("window", "raw_orders, day", edited, lookback_days=1)

    def is_due(self, name):
        return name != "promote" or self.shop.project.branches()

    def state(self):
        """Also whether production has the branch's events. The branch itself must be whole, over its own release."""
        project = self.shop.project
        for branch in project.branches():
            total = "select sum(amount) from clean.window union all select total from marts.total"
            assert project.sql(total, branch=branch.name).column(0).to_pylist() == 2 * [
                10 * project.sql(total, as_of=branch.base).column(0)[0].as_py()
            ]
        has_events = any(event["job"]["name"] == "run.branch" for event in project.events())
        return super().state(), len(project.branches()), has_events


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def scene(request):
    with _staged(Scene, request) as made:
        yield made


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def branch_scene(request):
    with _staged(BranchScene, request) as made:
        yield made


@contextmanager
def _staged(kind, request):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HEADWATER_DATABASE", "HEADWATER_LAKE"):
            patch.setenv(name, "")  # so that it is put back
        postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
        with TemporaryDirectory(dir=request.config.getoption("--small-disk")) as folder:
            yield kind(Path(folder), postgres)


@pytest.mark.slow
@pytest.mark.parametrize("name", VERBS)
def test_a_crash_loses_nothing(scene, name, request):
    crash(scene, VERBS[name], request)


@pytest.mark.slow
@pytest.mark.parametrize("name", BRANCH_VERBS)
def test_a_crash_leaves_production_and_a_branch_whole(branch_scene, name, request):
    crash(branch_scene, BRANCH_VERBS[name], request)


def crash(scene, verb, request):
    name, times = verb[0], request.config.getoption("--crashes")
    chance, root = random.Random(request.node.name), scene.reset()
    before, whole = scene.state(), carry_out(root, verb)
    after, files = scene.state(), scene.files()
    assert whole.error is None
    assert (before == after) == (name in ("maintain", "preview"))

    ballast = request.config.getoption("--small-disk") and root.with_name("ballast")
    stages = [1, *whole.stages]
    accidents = [
        *({"kill_at": chance.randint(1, whole.steps)} for _ in range(times)),
        *({"kill_after": chance.uniform(0, whole.seconds)} for _ in range(times)),
        *({"fill_disk_at": step} for step in chance.sample(stages, min(times, len(stages)))),
        *({"fill_disk_at": chance.randint(1, whole.steps)} for _ in range(times // 2)),
    ]
    for accident in accidents:
        ending = carry_out(scene.reset(), verb, ballast=ballast, **accident)
        while "fill_disk_at" not in accident and ending.error is None:  # it was quicker this time
            accident = {"kill_after": chance.uniform(0, ending.seconds)}
            ending = carry_out(scene.reset(), verb, **accident)
        print(accident, ending.error)
        assert ending.error in (None, "killed") or ending.error.startswith("TransientError")
        assert scene.state() in ([before, after] if ending.error else [after])
        assert not scene.is_due(name) or carry_out(root, verb).error is None
        assert scene.files() == files
        assert scene.state() == after
