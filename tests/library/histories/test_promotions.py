"""A preview, any production runs and a promotion give what the new code builds from scratch, and nothing before."""

from copy import copy

import pytest

from headwater.project.errors import Refused
from tests.library.branching.building import build
from tests.library.histories.projects import TYPES
from tests.library.histories.test_histories import History

pytestmark = pytest.mark.slow


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--histories")))


def code_of(history):
    return [copy(vars(table)) for table in history.tables]


def check_out(history, code):
    for table, settings in zip(history.tables, code, strict=True):
        vars(table).update(settings)
    history.write()


def edit(history):
    what = history.random.choice(["load", "type", "column", "code", "code"])
    table = history.random.choice(
        {"load": history.feeds, "code": history.tables[3:]}.get(what, history.tables)
    )
    print(f"edit {what} of {table.name}")
    if what == "load":
        table.kind = "merge" if table.kind == "daily" else "daily"
    elif what == "type":
        table.type = history.random.choice(TYPES)
    elif what == "column":
        table.column += "_x"
    else:
        table.plus += 1


def test_promoting_equals_building_the_new_code_from_scratch(shop, seed):
    history = History(shop, 500 + seed)
    for feed in history.feeds:
        for n in (1, 2):
            history.deliver(feed, n)
        history.run(feed, 1, 2)
    random, old, before = history.random, code_of(history), shop.tables()
    for _ in range(random.randint(1, 2)):
        edit(history)
    new = code_of(history)
    history.write()
    branch, contents = build(shop, days=random.choice([(), (), (2,)]))
    assert not branch.errors, contents.findings
    assert shop.tables() == before

    check_out(history, old)
    for step in random.choices([history.next_days, history.late_or_corrected], k=random.randint(0, 3)):
        step()
        history.assert_right()
    before, held = shop.tables(), [each.held for each in shop.project.status().pipelines]

    check_out(history, new)
    try:
        release = shop.project.promote("change").release
    except Refused:
        assert history.faults(), "it was refused, though nothing is wrong"
        assert shop.tables() == before
        return
    history.assert_right()
    status = shop.project.status()
    assert [each.held for each in status.pipelines] == held
    assert not any(each.older_code for each in status.pipelines)
    if release:
        shop.project.rollback(release.number - 1)
        assert shop.tables() == before
