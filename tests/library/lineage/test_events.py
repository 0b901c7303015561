"""A run's OpenLineage events are valid, form one graph, and carry no data."""

import json
import sqlite3
from contextlib import closing

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from tests.library.workspace import Workspace, at_most, daily, expect, statuses

SECRET = "s3cret-value"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("events") / "shop")
    shop.write(
        "openlineage.yml", f"transport: {{type: file, log_file_path: {shop.root}/sent.jsonl, append: true}}"
    )
    shop.source(columns={"id": "bigint", "note": "text"}, quarantine_up_to="50%")
    shop.suite(
        "raw.orders",
        at_most("id", 100),
        expect("column_distinct_values_to_be_in_set", "warning", column="note", value_set=["1"]),
        expect("column_most_common_value_to_be_in_set", "warning", column="note", value_set=["1"]),
    )
    shop.job(
        "orders",
        "raw_orders",
        "return raw_orders.withColumn('n', F.when(F.col('id') == 3, F.col('note').cast('int')))",
    )
    shop.model(
        "staging.stg_orders", "{{ config(event_time='_day') }} select * from {{ source('clean', 'orders') }}"
    )
    shop.model(
        "marts.lines", daily() + "select *, if(id = 4, note::int, 0) as m from {{ ref('stg_orders') }}"
    )
    shop.model("marts.total", "select count(*) from {{ ref('lines') }}")
    shop.dbt_tests("lines", note=[{"accepted_values": {"arguments": {"values": ["1"]}}}])
    shop.deliver(1, (1, 1), (2, 1), (999, SECRET), (SECRET, 1), header="id,note")
    for n in (2, 3, 4):
        shop.deliver(n, (n, SECRET), header="id,note")
    assert statuses(shop.run(1, 4)) == "phhh"
    return shop


@pytest.fixture(scope="module")
def events(shop):
    return shop.project.events()


def facets_of(event):
    for holder in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
        for group in ("facets", "inputFacets", "outputFacets"):
            yield from holder.get(group, {}).items()


@pytest.mark.slow
def test_they_follow_the_specification(events, outside_data):
    specs = {
        path.stem: json.loads(path.read_text())
        for path in (outside_data / "openlineage/spec").rglob("*.json")
    }
    registry = Registry().with_resources(
        (spec["$id"], Resource.from_contents(spec)) for spec in specs.values()
    )

    def validate(reference, document):
        checker = Draft202012Validator.FORMAT_CHECKER
        Draft202012Validator({"$ref": reference}, registry=registry, format_checker=checker).validate(
            document
        )

    for event in events:
        validate(specs["OpenLineage"]["$id"] + "#/$defs/RunEvent", event)
        for name, facet in facets_of(event):
            if name.startswith("headwater_"):
                validate(facet["_schemaURL"], facet)
                continue
            spec = specs[facet["_schemaURL"].split("#")[0].rsplit("/", 1)[1].removesuffix(".json")]
            assert name in spec["properties"]
            validate(spec["$id"], {name: facet})
    names = {name for event in events for name, _ in facets_of(event)}
    assert {"schema", "version", "subset", "parent", "dataQualityAssertions", "dataQualityMetrics"} <= names
    assert {"columnLineage", "headwater_build", "headwater_release"} <= names


def test_they_form_one_graph(events):
    edges = {
        (i["name"], e["job"]["name"], o["name"]) for e in events for i in e["inputs"] for o in e["outputs"]
    }
    assert sorted(edges) == [
        ("clean.orders", "dbt.staging.stg_orders", "staging.stg_orders"),
        ("landing/orders/*-*-*.csv", "ingest.raw.orders", "raw.orders"),
        ("marts.lines", "dbt.marts.total", "marts.total"),
        ("raw.orders", "gate.raw.orders", "quarantine.raw_orders"),
        ("raw.orders", "spark.clean.orders", "clean.orders"),
        ("staging.stg_orders", "dbt.marts.lines", "marts.lines"),
    ]
    assert {d["namespace"] for e in events for d in e["inputs"] + e["outputs"]} == {
        "file",
        "headwater://shop",
    }


def test_every_step_starts_and_ends_under_its_run(events):
    states = {}
    for event in events:
        states.setdefault(event["run"]["runId"], []).append(event["eventType"])
    assert {tuple(found) for found in states.values()} == {("START", "COMPLETE"), ("START", "FAIL")}
    whole_run = events[0]["run"]["runId"]
    assert {event["run"]["facets"]["parent"]["run"]["runId"] for event in events[1:-1]} == {whole_run}


def test_they_are_sent_to_the_configured_transport(shop, events):
    sent = [json.loads(line) for line in (shop.root / "sent.jsonl").read_text().splitlines()]
    assert [(e["run"]["runId"], e["eventType"], e["outputs"]) for e in sent] == [
        (e["run"]["runId"], e["eventType"], e["outputs"]) for e in events
    ]


def test_they_are_stored_as_the_client_writes_them(shop, events):
    sent = [json.loads(line) for line in (shop.root / "sent.jsonl").read_text().splitlines()]
    for event in sent:  # the client adds these as it sends
        del event["run"]["facets"]["tags"]
        event["job"]["facets"].pop("sourceCodeLocation", None)
    assert sent == events


def test_no_value_from_the_data_is_stored_but_samples_can_be_fetched(shop):
    with closing(sqlite3.connect(shop.root / ".headwater/catalog.db")) as database:
        assert SECRET not in "\n".join(database.iterdump())
    held = shop.project.status().pipelines[0].held[0]
    assert shop.project.samples(held, held.findings[0])[0]["note"] == SECRET


def test_a_transport_that_fails_does_not_stop_the_run(new_workspace, caplog):
    shop = new_workspace()
    shop.write("openlineage.yml", f"transport: {{type: file, log_file_path: {shop.root}/no/such/folder}}")
    shop.source(allow_empty=True)
    shop.deliver(1, (1, 1))
    assert statuses(shop.run(1)) == "p"
    assert caplog.text.count("Events are stored but not sent") == 1
