"""Other producers' datasets and jobs in the catalog."""

from datetime import UTC, datetime
from itertools import permutations
from uuid import uuid4

import pytest

from headwater.extensions.search.catalog.texts import plain
from headwater.project.addresses import public
from headwater.state import codec
from headwater.state.entries import EntryColumn
from tests.library.catalog.test_entries import catalog, last_change
from tests.library.workspace import Workspace

SERVER = "postgres://db:5432"
USERS = f"table:{SERVER}/crm.public.users"


def dataset(name="crm.public.users", namespace=SERVER, **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def event(n, outputs=(), inputs=(), kind="COMPLETE", run=None, **job_facets):
    return {
        "eventTime": f"2024-01-{n:02}T00:00:00Z",
        "eventType": kind,
        "run": {"runId": run or str(uuid4())},
        "job": {"namespace": "etl", "name": "load", "facets": job_facets},
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def lifecycle(change, name="crm.public.users", **more):
    return dataset(name, lifecycleStateChange={"lifecycleStateChange": change, **more})


@pytest.fixture
def empty(tmp_path):
    return Workspace(tmp_path / "empty")


def test_a_runs_events_add_up_to_entries_without_secrets(empty):
    users = dataset(
        namespace="postgres://ada:hunter2@db:5432",
        documentation={"description": "From https://ada:hunter2@crm.example/users?key=hunter2 nightly."},
        ownership={"owners": [{"name": "team:sales"}]},
        schema={"fields": [{"name": "email", "type": "text", "description": "At work."}]},
        tags={"tags": [{"key": "pii", "value": "true", "field": "email"}, {"key": "tier", "value": "1"}]},
        dataSource={"uri": "postgres://ada:hunter2@db"},
    )
    run = str(uuid4())
    start = event(1, inputs=[dataset("in.csv", "s3://bucket")], kind="START", run=run)
    for one in (event(2, [users], run=run, sql={"query": "select 'hunter2'"}), start):
        empty.project.import_events([one])
    found = catalog(empty)
    assert set(found) == {USERS, "table:s3://bucket/in.csv", "job:etl:load"}
    entry = found[USERS]
    assert (entry.description, entry.owner) == ("From https://crm.example/users nightly.", "team:sales")
    assert (entry.tags, entry.columns) == (("tier=1",), (EntryColumn("email", "text", "At work.", ("pii",)),))
    assert entry.reads == found["job:etl:load"].reads == ("s3://bucket/in.csv",)
    assert (entry.created.day, entry.updated) == (1, datetime(2024, 1, 2, tzinfo=UTC))
    assert "hunter2" not in "".join(map(codec.dump, found.values()))
    before = last_change(empty)
    empty.project.import_events([start])
    assert last_change(empty) == before


def test_the_latest_word_stands_in_whatever_order_events_come(empty):
    project = empty.project
    for number, order in enumerate(permutations(range(3))):
        kept, gone = f"kept{number}", f"gone{number}"
        events = [
            event(1, [dataset(name, documentation={"description": "Old."}) for name in (kept, gone)]),
            event(2, [dataset(kept, documentation={"description": "New."}), lifecycle("DROP", gone)]),
            event(3, inputs=[dataset(kept)]),
        ]
        for at in order:
            project.import_events([events[at]])
        found = catalog(empty)
        entry = found[f"table:{SERVER}/{kept}"]
        assert (entry.description, entry.created.day, entry.updated.day) == ("New.", 1, 2), order
        assert f"table:{SERVER}/{gone}" not in found


def test_only_a_drop_or_rename_that_succeeded_takes_an_entry_away(empty):
    def tables_after(one):
        empty.project.import_events([one])
        return [key.rpartition("/")[2] for key in catalog(empty) if key.startswith("table:")]

    assert tables_after(event(1, [lifecycle("DROP", "a")], kind="FAIL")) == ["a"]
    renamed = lifecycle("RENAME", "b", previousIdentifier={"namespace": SERVER, "name": "a"})
    assert tables_after(event(2, [renamed])) == ["b"]
    assert tables_after(event(3, [lifecycle("DROP", "b")])) == []
    assert tables_after(event(4, [dataset("b")])) == ["b"]


def test_a_table_and_its_path_are_one_entry(empty):
    link = {"identifiers": [{"namespace": "hive", "name": "db.users"}]}
    empty.project.import_events([event(1, [dataset("warehouse/users", "s3://b")])])
    empty.project.import_events([event(2, [dataset("warehouse/users", "s3://b", symlinks=link)])])
    assert set(catalog(empty)) == {"table:hive:db.users", "job:etl:load"}


def test_events_leave_the_projects_own_entries_alone(empty):
    empty.source(description="Ours.")
    empty.deliver(1, (1, 1))
    empty.run(1)
    before = catalog(empty)
    empty.project.import_events(empty.project.events())
    assert catalog(empty) == before
    ours = dataset("raw.orders", "headwater://empty", documentation={"description": "Theirs."})
    empty.project.import_events([event(1, inputs=[ours], jobType={"jobType": "DAG"})])
    found = catalog(empty)
    assert found.pop("dag:etl:load").reads == ("raw.orders",)
    assert found == before


def test_malformed_facets_are_passed_over(empty):
    odd = dataset(
        documentation={"description": ["x"]}, ownership={"owners": [3, {"name": "a\0\ud800"}]}, tags=7
    )
    empty.project.import_events([event(1, [odd], jobType="DAG")])
    assert (catalog(empty)[USERS].description, catalog(empty)[USERS].owner) == ("", "a?")


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("postgres://u:p@h:5432/db", "postgres://h:5432/db"),
        ("postgres://u:p/x@y@h/db", "postgres://h/db"),
        ("https://token@h/x", "https://h/x"),
        ("https://h:443/@ada/x", "https://h:443/@ada/x"),
        ("jdbc:sqlserver://h;user=u;password=p", "jdbc:sqlserver://h"),
        ("jdbc:oracle:thin:u/p@h:1521", "jdbc:oracle:thin:@h:1521"),
        ("abfss://box@account/x?sig=p", "abfss://box@account/x"),
        ("s3://bucket/day=1/x", "s3://bucket/day=1/x"),
    ],
)
def test_addresses_lose_their_logins(given, shown):
    assert public(given) == shown
    assert "hunter" not in plain("x " * 4990 + "postgres://u:hunter2@h")


def test_tags_reach_outside_tables_and_a_crawl_brings_later_ones(empty):
    def tags():
        return {column.name: column.tags for column in catalog(empty)[USERS].columns}

    empty.source(columns={"id": "bigint", "amount": {"type": "bigint", "tags": ["pii"]}})
    ours = dataset("raw.orders", "headwater://empty")
    copies = {name: {"inputFields": [{**ours, "field": name}]} for name in ("id", "amount")}
    users = dataset(schema={"fields": [{"name": name} for name in copies]}, columnLineage={"fields": copies})
    for n in (1, 2):
        empty.project.import_events([event(n, [users], [ours])])
        assert tags() == {"id": (), "amount": ("pii",)}
    empty.source(
        columns={"id": {"type": "bigint", "tags": ["key"]}, "amount": {"type": "bigint", "tags": ["pii"]}}
    )
    empty.project.crawl()
    assert tags() == {"id": ("key",), "amount": ("pii",)}
