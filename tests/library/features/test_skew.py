"""Each cause of skew, planted alone, is named."""

import json

import pytest

from headwater.extensions.features.online import service
from headwater.extensions.features.online.entries import pack, unpack
from headwater.extensions.features.online.log import fingerprint, logged
from headwater.extensions.features.online.stores import sqlite
from headwater.project.tables import ColumnNote, Stage, Table, TableKind
from headwater.state import declared_tags
from tests.library.features.serving import SPEND, noon, publish


def spend(n, amount):
    return f"select 1 as id, date '2024-01-0{n}' as seen, {amount} as amount, 'nan'::double as steady"


@pytest.fixture
def project(shop, monkeypatch):
    monkeypatch.setattr(service, "SECONDS_BETWEEN_LOOKS", 1000)
    project = shop.project
    publish(project, {"spend": (SPEND, {1: spend(1, 10)})})
    return project


def serve(project, log=1, first=lambda: None):
    with project.online("spend", log=log) as reader:
        first()
        reader.get_many([{"id": 1}, {"id": 99}], noon(3))


def reasons(project):
    return {each.feature: each.reasons for each in project.skew().features if each.differing}


def test_what_was_served_agrees_whatever_comes_after_its_moment(shop, store, project):
    serve(project)
    publish(project, {"spend": (SPEND, {4: spend(4, 40)})})
    done = shop.cli("features", "skew")
    assert (done.exit_code, done.output) == (
        0,
        "2 logged lookups against release 2: none of 2 features differs.\n",
    )


def test_a_store_that_was_behind(project):
    serve(project, first=lambda: publish(project, {"spend": (SPEND, {2: spend(2, 20)})}, follow=False))
    assert reasons(project) == {"amount": {"behind": 1}}


def test_a_value_that_became_known_late(shop, project):
    serve(project)
    publish(project, {"spend": (SPEND, {2: spend(2, 20)})})
    assert reasons(project) == {"amount": {"late": 1}}
    done = shop.cli("features", "skew", "spend")
    assert done.exit_code == 1 and "1 of 2" in done.output and "known_at" in done.output
    done = shop.cli("features", "skew", "--tolerance", "50%", "--json")
    example = {"at": "2024-01-03T12:00:00+00:00", "release": 1, "served": 10, "offline": 20}
    assert (done.exit_code, json.loads(done.stdout)["features"][0]["example"]) == (0, example)


def test_a_later_repair(project):
    serve(project)
    publish(project, {"spend": (SPEND, {1: spend(1, 11)})})
    assert reasons(project) == {"amount": {"repaired": 1}}


def test_a_view_that_was_redefined_or_dropped(project):
    publish(project, {"other": (SPEND, {1: spend(1, 10)})})
    serve(project)
    with project.online("other", log=1) as reader:
        reader.get({"id": 1})
    publish(project, {"spend": (SPEND | {"ttl": "1d"}, {}), "other": None})
    assert reasons(project) == {"amount": {"redefined": 1}, "steady": {"redefined": 1}}
    assert project.skew().skipped == 1


def test_a_store_that_was_wrong(project):
    store = project.online_service().store
    with store._connection() as connection:
        (entries,) = map(unpack, connection.execute("select value from cells").fetchone())
        entries[0][-2] = 99
        connection.execute("update cells set value = ?", [pack(entries)])
    serve(project)
    assert reasons(project) == {"amount": {"unexplained": 1}}


def test_nothing_is_logged_unasked_and_an_empty_log_does_not_pass(shop, project):
    serve(project, log=0)
    done = shop.cli("features", "skew")
    assert done.exit_code == 1 and "--log 1%" in done.output
    serve(project)
    assert shop.cli("features", "skew", "--since", "2999-01-01").exit_code == 1


def test_the_log_is_sampled_and_bounded(project, monkeypatch):
    monkeypatch.setattr(sqlite, "LOG_LENGTH", 500)
    with project.online("spend", log=0.1) as reader:
        reader.get_many([{"id": 1}] * 2000)
    assert 100 < project.skew().lookups < 300
    with project.online("spend", log=1) as reader:
        reader.get_many([{"id": 1}] * 2000)
    assert project.skew().lookups == 500


def test_a_new_tag_keeps_values_out_of_a_running_readers_log(project):
    notes = {"amount": ColumnNote(tags=("pii",))}
    tagged = Table("features.spend", Stage.DBT, TableKind.DAILY, "table", "", {}, notes=notes)
    with project.online("spend", log=1) as reader:
        log, store = reader._service.log, reader._service.store
        for tables in ([], [tagged]):
            declared_tags.keep(project._lake.database, tables)
            reader.get({"id": 1}, noon(1))
            log.flush(store)
        assert [line.values["amount"] for line in logged(store)] == [10, fingerprint(10)]
