"""The graph: from stored events alone, whoever produced them, as of a day and a release."""

import json
import random
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from headwater.lineage import own_facets
from headwater.lineage.events import BadEvent
from headwater.project.errors import UsageError
from tests.library.workspace import Workspace, day


def edges(shop, target, *arguments, **options):
    found = shop.project.lineage(target, *arguments, **options)
    return sorted((str(edge.source), str(edge.target), *edge.uses) for edge in found.edges)


def sources(shop, target, *arguments, **options):
    found = shop.project.lineage(target, *arguments, depth=1, **options)
    return [str(edge.source) for edge in found.edges if edge.target.column]


def event(kind, inputs=(), outputs=(), *, run=None, job="job", time="2024-01-01T00:00:00Z"):
    def datasets(names):
        return [{"namespace": "db", "name": name} if isinstance(name, str) else name for name in names]

    return {
        "eventType": kind,
        "eventTime": time,
        "run": {"runId": run or str(uuid4())},
        "job": {"namespace": "elsewhere", "name": job},
        "inputs": datasets(inputs),
        "outputs": datasets(outputs),
    }


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """`value` comes from `amount` in release 1, from `id` on day 2 in release 2, and in no release from both."""
    shop = Workspace(tmp_path_factory.mktemp("graph") / "shop")
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, 5))
    for value, first, last in (("amount", 1, 2), ("id", 2, 2), ("amount / (id - 3)", 3, 3)):
        shop.job(
            "valued",
            "raw_orders",
            f"return raw_orders.where('id > 0').selectExpr('_day', '{value} as value')",
        )
        shop.run(first, last)
    return shop


def test_it_is_asked_about_a_day_and_a_release(edited):
    assert sources(edited, "clean.valued.value") == ["raw.orders.id"]
    assert sources(edited, "clean.valued.value", day(1)) == ["raw.orders.amount"]
    assert sources(edited, "clean.valued.value", day(2), release=1) == ["raw.orders.amount"]
    assert edges(edited, "raw.orders.amount", down=True) == []
    assert edges(edited, "raw.orders.id", day(1), down=True) == [("raw.orders.id", "clean.valued", "filter")]
    with pytest.raises(UsageError, match="no release 3"):
        edited.project.lineage("clean.valued", release=3)


def test_the_events_alone_give_the_same_graph_in_any_order(edited, tmp_path):
    events = edited.project.events()
    random.Random(0).shuffle(events)
    copy = Workspace(tmp_path / "shop")
    project = copy.project
    for one in events + events[:9]:
        project.import_events([one])
    assert len(project.events()) == len(events)
    for on, release in ((None, None), (day(1), None), (day(2), 1), (day(2), 2)):
        expected = edges(edited, "clean.valued.value", on, release=release)
        assert len(expected) >= 3
        assert edges(copy, "clean.valued.value", on, release=release) == expected


def test_the_tree_and_its_exports(edited):
    assert edited.cli("lineage", "clean.valued.VALUE", "--date", day(1)).stdout.splitlines() == [
        "clean.valued.value",
        "├─ raw.orders.amount  identity",
        "│  └─ file:landing/orders/*-*-*.csv [amount]  identity",
        "└─ rows: filter raw.orders (id)",
    ]
    mermaid = edited.cli("lineage", "raw.orders.id", "--down", "--format", "mermaid").stdout
    assert 'n0 -->|"identity"| n1' in mermaid
    assert 'n0 -.->|"filter"| n2' in mermaid
    document = json.loads(edited.cli("lineage", "clean.valued.value", "--json").stdout)
    assert {(e["from"]["column"], e["to"]["column"], e["direct"]) for e in document["edges"]} >= {
        ("id", "value", True),
        ("id", None, False),
    }


@pytest.mark.parametrize("most_links", [5000, 1])
def test_an_opaque_step_loses_no_edge(shop, monkeypatch, most_links):
    monkeypatch.setattr(own_facets, "_MOST_LINKS", most_links)
    shop.source()
    shop.deliver(1, (1, 5))
    shop.job(
        "hidden", "raw_orders", "return raw_orders.mapInArrow(lambda batches: batches, raw_orders.schema)"
    )
    assert shop.run(1).settled
    assert "raw.orders.amount  opaque" in shop.cli("lineage", "clean.hidden.id").stdout
    assert "id" in shop.project.impact("raw.orders.amount", day(1)).tables[1].columns


def test_real_events_from_spark_and_airflow(shop, outside_data):
    folder = outside_data / "openlineage/events"
    assert json.loads(shop.cli("lineage", "import", folder, "--json").stdout) == {"new": 41, "repeated": 0}
    assert shop.project.import_events([folder]).repeated == 41
    table = "file:/tmp/cll_test:default."
    assert edges(shop, "/tmp/cll_test/tbl1.agg") == edges(shop, "default.tbl1.agg")
    assert (f"{table}cll_source2.c", f"{table}tbl1.agg", "aggregation") in edges(shop, "default.tbl1.agg")
    assert (f"{table}cll_source1.b", f"{table}tbl1.agg", "group_by") in edges(shop, "default.tbl1.agg")
    assert [target for _, target, _ in edges(shop, "gs://mock-bucket/test.csv.b", down=True)] == [
        "bigquery:mock-project.test.upload_cp.b",
        "gs://mock-bucket/result.csv.b",
        "bigquery:mock-project.test.upload.b",
    ]
    assert len(edges(shop, "compose_result.txt")) == 7


def test_a_runs_events_add_up_and_a_failed_run_wrote_nothing(shop):
    good, bad = str(uuid4()), str(uuid4())
    for one in (
        event("COMPLETE", [], ["b"], run=good, time="2024-01-01T01:00:00Z"),
        event("START", ["a"], [], run=good),
        event("START", ["x"], ["b"], run=bad, time="2024-01-02T00:00:00Z"),
        event("FAIL", run=bad, time="2024-01-02T01:00:00Z"),
        event("COMPLETE", ["c"], ["b"], job="another"),
        event("COMPLETE", ["d"], ["b"], job="another", time="2024-01-05T00:00:00Z"),
        event("COMPLETE", ["b"], ["a"], job="circle"),
    ):
        shop.project.import_events([one])
    assert edges(shop, "b", depth=1) == [("db:a", "db:b"), ("db:d", "db:b")]
    assert edges(shop, "b", day(3), depth=1) == [("db:a", "db:b"), ("db:c", "db:b")]
    assert ("db:a.n", "db:b", "opaque") in edges(shop, "a.n", down=True)
    assert "see above" in shop.cli("lineage", "b").stdout


def test_another_tool_that_reads_a_table_by_its_folder_joins_the_graph(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.run(1)
    location = urlsplit(f"{shop.project.settings.lake}/tables/raw/orders")
    folder = {"namespace": f"s3://{location.netloc}" if location.scheme else "file", "name": location.path}
    shop.project.import_events(
        [event("COMPLETE", [folder], ['report"]\x1b<b>'], time="2099-01-01T00:00:00Z")]
    )
    assert edges(shop, "raw.orders", down=True) == [("raw.orders", 'db:report"]\x1b<b>')]
    assert edges(shop, "raw.orders", down=True, release=1) == []
    assert shop.project.impact("raw.orders.id", day(1)).tables[1].table.startswith("db:report")
    assert "\x1b<" not in shop.cli("lineage", "raw.orders", "--down").stdout
    assert (
        "report#34;#93;#27;#60;b#62;"
        in shop.cli("lineage", "raw.orders", "--down", "--format", "mermaid").stdout
    )


TWO = [event("COMPLETE", ["a"], ["b"]), event("COMPLETE", ["b"], ["é"])]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TWO).encode(),
        json.dumps({"events": TWO}, indent=2, ensure_ascii=False).encode("utf-8-sig"),
        "\r\n\r\n".join(json.dumps(one, ensure_ascii=False) for one in TWO).encode("utf-16"),
    ],
)
def test_the_forms_of_a_file(shop, content):
    assert shop.project.import_events([shop.write("events.json", content)]).new == 2
    assert len(edges(shop, "é")) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"eventTime": ', "events.jsonl:2 is not JSON"),
        ('{"job": {"namespace": "a", "name": "b"}}', "events.jsonl:2 is not an OpenLineage event: eventTime"),
        ('{"eventTime": "2024-01-01T00:00:00Z"}', "it names no job"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_one_bad_event_stops_the_whole_import(shop, line, message):
    with pytest.raises(BadEvent, match=message):
        shop.project.import_events([shop.write("events.jsonl", f"{json.dumps(TWO[0])}\n{line}")])
    assert shop.project.events() == []


def test_a_name_that_two_datasets_share_must_be_given_in_full(shop):
    shop.project.import_events([event("COMPLETE", ["a"], [{"namespace": "s3://bucket", "name": "a"}])])
    with pytest.raises(UsageError, match="could be db:a or s3://bucket/a"):
        shop.project.lineage("a")
    assert edges(shop, "s3://bucket/a") == [("db:a", "s3://bucket/a")]


def test_no_password_in_an_address_is_stored(shop):
    users = {"namespace": "postgres://ada:hunter2é@db:5432", "name": "crm.users"}
    facets = {
        "dataSource": {"uri": "jdbc:oracle:thin:ada/hunter2@db:1521"},
        "columnLineage": {"fields": {"id": {"inputFields": [users | {"field": "id"}]}}},
    }
    copy = {"namespace": "sqlserver://dw;PWD={;hunter2};database=a", "name": "copy", "facets": facets}
    sent = event("COMPLETE", [users], [copy])
    sent["job"]["namespace"] = "spark://ada:hunter2@cluster"
    assert [shop.project.import_events([sent]).new for _ in range(2)] == [1, 0]
    assert sources(shop, "copy.id") == ["postgres://db:5432/crm.users.id"]
    assert shop.project.events()[0]["outputs"][0]["namespace"] == "sqlserver://dw;PWD=***;database=a"
    kept = (path for path in (shop.root / ".headwater").rglob("*") if path.is_file())
    assert [path for path in kept if b"hunter2" in path.read_bytes()] == []


def test_a_withdrawn_facet_is_ignored_but_a_column_may_be_named_deleted(shop):
    def traced(name, **more):
        link = {"inputFields": [{"namespace": "db", "name": "a", "field": "gone", "transformations": None}]}
        facets = {"columnLineage": {"fields": {"_deleted": link}, **more}}
        return {"namespace": "db", "name": name, "facets": facets}

    shop.project.import_events([event("COMPLETE", ["a"], [traced("b"), traced("c", _deleted=True)])])
    assert sources(shop, "db:b._deleted") == ["db:a.gone"]
    assert "db:a.gone" not in str(edges(shop, "db:c"))
