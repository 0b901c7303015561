"""The store follows real runs, holds, repairs, rollbacks and erasures."""

import json
from contextlib import closing

import pytest

from headwater.extensions.features.online import service
from headwater.extensions.features.online.log import logged
from headwater.extensions.features.online.manifest import LakePosition
from headwater.extensions.features.online.stores import open_store
from headwater.extensions.features.online.syncing import read_manifest
from tests.library.features.serving import deliver, noon, shop_with_views
from tests.library.maintenance.forgetting import ANN, MARKER, WHERE, traces
from tests.library.workspace import day, statuses

BOB = {"id": 2, "email": "bob@example.org"}


@pytest.mark.slow
def test_through_a_lakes_life(shop, store, monkeypatch):
    monkeypatch.setattr(service, "SECONDS_BETWEEN_LOOKS", 1000)  # so it is the verbs that move the store
    shop_with_views(shop)
    deliver(shop, 1, (1, ANN, 5), (2, BOB["email"], 10))
    shop.run(1)
    project, ann = shop.project, {"id": 1, "email": ANN}
    reader = project.online(["spend", "totals"], log=1)

    def bob():
        row = reader.get(BOB, noon(3))
        return row["amount"], row["total"]

    assert bob() == (10, 10)
    deliver(shop, 2, (2, BOB["email"], 20))
    deliver(shop, 3, (2, BOB["email"], 5000))
    assert statuses(shop.run(2, 3)) == "ph"
    assert bob() == (20, 30)
    deliver(shop, 2, (2, BOB["email"], 7))
    project.repair("raw.orders", day(2))
    assert bob() == (7, 17)
    project.rollback(1)
    assert bob() == (10, 10)
    assert _flushed(reader)
    reasons = {each.feature: each.reasons for each in project.skew().features}
    assert reasons["amount"] == reasons["total"] == {"rolled back": 2}

    arguments = ("features", "get", "spend", "--key", "id=1", "--at", "2024-01-02")
    assert json.loads(shop.cli(*arguments, "--json").stdout)["features"] == {"amount": 5, "contact": "***"}
    assert MARKER not in shop.cli(*arguments).output
    assert "give --at" in shop.cli(*arguments[:-2]).output

    assert reader.get(ann, noon(3)) == {"amount": 5, "contact": ANN, "total": 5}
    assert _flushed(reader) and MARKER not in repr(list(logged(reader._service.store)))
    reader.get(ann, noon(3))  # this one is still in memory when she is erased
    if store:
        store.client.save()
    assert any(MARKER.encode() in content for content in _files(shop, store))
    project.forget("orders", WHERE)
    assert not _flushed(reader)
    assert reader.get(ann, noon(3)) == {"amount": None, "contact": None, "total": None}
    assert bob() == (10, 10)
    assert _flushed(reader)
    assert not any(MARKER.encode() in content for content in _files(shop, store))
    assert not traces(shop)
    reader.close()


def _flushed(reader):
    reader._service.log.flush(reader._service.store)
    return reader._service.store.logged()


def _files(shop, store):
    folder = store.folder if store else shop.project.settings.online_folder
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


@pytest.mark.slow
def test_an_erasure_that_adds_no_release_clears_the_store_too(shop):
    shop_with_views(shop)
    deliver(shop, 1, (1, ANN, 5), (2, BOB["email"], 10))
    shop.run(1)
    with shop.project.online("spend", log=1) as reader:
        reader.get({"id": 1}, noon(1))
        deliver(shop, 1, (2, BOB["email"], 10))
        shop.run(1)
        assert _flushed(reader)
        assert shop.project.forget("orders", WHERE).erasure.release is None
        assert not _flushed(reader)
        assert not traces(shop)


@pytest.mark.slow
def test_an_erasure_reaches_the_file_that_a_project_left_for_redis(shop, redis_server, monkeypatch):
    shop_with_views(shop)
    shop.model(
        "features.totals",
        "{{ config(materialized='view', meta={'features': {'entity': 'email', 'event_time': '_day'}}) }}\n"
        "select email, _day, amount as total from {{ source('raw', 'orders') }}",
    )
    for n in (1, 2):
        deliver(shop, n, (1, ANN, n))
        shop.run(n)
        assert shop.project.features("totals", {"email": ANN}) == {"total": n}
    monkeypatch.setenv("HEADWATER_ONLINE", redis_server.url)
    assert any("replicas" in place for place in shop.project.forget("orders", WHERE).elsewhere)
    assert not traces(shop)


def test_an_erasure_fails_until_it_has_reached_redis(shop, redis_server, monkeypatch):
    monkeypatch.setenv("HEADWATER_ONLINE", redis_server.url)
    shop.source(columns={"id": "bigint", "email": "text", "amount": "bigint"})
    deliver(shop, 1, (1, ANN, 5))
    shop.run(1)
    redis_server.stop()
    try:
        first, second = (shop.cli("forget", "orders", "--where", WHERE, "--yes") for _ in range(2))
    finally:
        redis_server.start()
    for failed in (first, second):
        assert failed.exit_code == 1 and "online store may still have the person's values" in failed.output
    assert "Yours to erase: landing/" in first.output
    assert shop.cli("forget", "orders", "--where", WHERE, "--yes").exit_code == 0
    database = shop.project._lake.database
    with closing(open_store(shop.project.settings, database)) as store:
        _, manifest = read_manifest(store)
    assert manifest.scrubbed and manifest.position == LakePosition.of_lake(database)


def test_a_project_with_no_view_has_no_store(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.run(1)
    assert not shop.project.settings.online_folder.exists()


@pytest.mark.parametrize(
    "address", ["memcached://user:s3cret@localhost", "redis://user:s3cret@localhost:port"]
)
def test_a_wrong_address_is_named_and_not_quoted(shop, redis_server, monkeypatch, address):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.run(1)
    monkeypatch.setenv("HEADWATER_ONLINE", address)
    done = shop.cli("features", "get", "spend")
    assert done.exit_code == 1 and "HEADWATER_ONLINE" in done.output and "s3cret" not in done.output
