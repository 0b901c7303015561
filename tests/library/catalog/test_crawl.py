"""What a crawl finds in the project's files, and in databases."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pytest
import yaml

from headwater.extensions.search.catalog.dags import dags_in
from headwater.extensions.search.catalog.headers import entry_from_header
from headwater.project.errors import ProjectError, TransientError
from headwater.state import codec
from headwater.state.entries import EntryColumn
from tests.library.catalog.test_entries import catalog
from tests.library.catalog.test_entries_outside import dataset, event
from tests.library.servers import HOST, SECRET, free_port
from tests.library.workspace import Workspace

TABLES = {"raw.orders", "marts.sales", "marts.other"}
HEADER = ["title: Sales: by day", "description: What we sold,", "  and when.", "Owner: ada", "tags: [a, b c]"]
CODE = 'select * from raw.orders join "marts"."sales" s on s.email = \'ann@marker.example\''


def notebook(first, kind="markdown"):
    outputs = [{"output_type": "stream", "text": "marker marts.other"}]
    code = {"cell_type": "code", "source": f'project.sql("""{CODE}""")', "outputs": outputs}
    return json.dumps({"cells": [{"cell_type": kind, "source": [f"{line}\n" for line in first]}, code]})


def commented(mark):
    return [f"{mark} {line}" for line in HEADER]


def configure(shop, **databases):
    shop.write("headwater.yml", yaml.safe_dump({"name": "shop", "databases": databases}))


def tables(shop):
    return {entry.name: entry for entry in catalog(shop).values() if entry.kind == "table"}


@pytest.fixture
def empty(tmp_path):
    return Workspace(tmp_path / "empty")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.sql", "\n".join([*commented("--"), "-- A remark.", CODE, "-- owner: marts.other"])),
        ("a.SQL", "\r\n".join(["", "/*", *commented(" *"), " */", CODE, "and x = 'marts.other'"])),
        ("a.sql", "\n".join(["/* " + HEADER[0], *HEADER[1:], "*/", CODE])),
        ("a.sql", "\n".join([*commented("--"), "from {{ source('raw', 'orders') }}, {{ ref('sales') }}"])),
        ("a.py", "\n".join([*commented("#"), f'sql("""{CODE}""")'])),
        ("a.py", "\n".join(['"""', *HEADER, '"""', f'sql("""{CODE}""")'])),
        ("a.ipynb", notebook(["---", *HEADER[:-1], "tags:", "- a", "- b c", "---"], "raw")),
        ("a.ipynb", notebook([*HEADER, "", "  Prose with a marker."])),
        ("a.ipynb", notebook([*commented("#"), "owner: str = 'marker'"], "code")),
    ],
    ids=lambda value: value[:7],
)
def test_a_header_is_read_however_it_is_written(file, text, encoding):
    entry = entry_from_header(text.encode(encoding), file, TABLES)
    assert (entry.name, entry.description) == ("Sales: by day", "What we sold, and when.")
    assert (entry.owner, entry.tags, entry.reads) == ("ada", ("a", "b c"), ("marts.sales", "raw.orders"))
    assert "marker" not in codec.dump(entry)


def test_dags_are_found_without_running_them():
    code = '''
"""The file."""
raise SystemExit
NAME, ARGS = "unused", {}
DEFAULTS = {"owner": "ops", "retry_delay": timedelta(1), "password": "marker"}
with DAG("first", default_args=DEFAULTS, tags=["b", "a"], doc_md=__doc__):
    pipeline_tasks("shop", __file__)
@dag(schedule=[asset("marts.sales", __file__)])
def second():
    """The function."""
third = airflow.DAG(dag_id="third", description="Told.")
DAG(f"made_{NAME}")
@dag(dag_id=f"made_{NAME}")
def factory(): ...
'''
    found = {entry.name: entry for entry in dags_in(code.encode(), "dags/x.py")}
    assert {name: entry.description for name, entry in found.items()} == {
        "first": "The file.",
        "second": "The function.",
        "third": "Told.",
    }
    first, second = found["first"], found["second"]
    assert (first.owner, first.tags, first.pipeline) == ("ops", ("a", "b"), "shop")
    assert (second.pipeline, second.reads) == ("", ("marts.sales",))


def test_a_crawl_follows_the_projects_files(empty):
    empty.source()
    for file in ("queries/a.sql", "queries/b.sql", ".hidden/c.sql", "landing/d.sql"):
        empty.write(file, "-- title: Sales\nfrom raw.orders")
    empty.write("queries/bare.sql", "-- Just a comment.\nfrom raw.orders")
    empty.write("tools/script.py", "# title: No notebook")
    book = empty.write("notebooks/look.ipynb", notebook(["description: A look."]))
    assert json.loads(empty.cli("crawl", "--json").stdout) == {
        "entries": {"table": 1, "dag": 1, "notebook": 1, "query": 2},
        "changed": 5,
        "dropped": 0,
        "warnings": [],
    }
    assert "query:Sales (queries/b.sql)" in catalog(empty)

    book.write_text("{\n<<<<<<< HEAD")
    (empty.root / "dags/maintenance.py").unlink()
    result = empty.cli("crawl")
    assert (
        result.stdout
        == "The catalog holds 1 table, 1 notebook, 2 saved queries.\n0 added or changed, 1 dropped.\n"
    )
    assert "Warning: notebooks/look.ipynb:2: not JSON" in result.stderr
    assert catalog(empty)["notebook:look"].reads == ("raw.orders",)


def test_databases_in_files(empty):
    def execute(sql):
        with closing(sqlite3.connect(empty.root / "crm.db")) as connection:
            connection.executescript(sql)

    execute("create table users (id integer, x default 'marker'); create view ids as select id from users")
    with duckdb.connect(empty.root / "ads.duckdb") as connection:
        connection.execute(
            "create schema web; create table web.clicks (n int); create table spend (usd double)"
        )
    configure(empty, crm={"url": "sqlite:///crm.db", "owner": "sales"}, ads={"url": "duckdb:///ads.duckdb"})
    empty.project.crawl()
    found = tables(empty)
    assert set(found) == {"sqlite:crm.users", "sqlite:crm.ids", "duckdb:ads.web.clicks", "duckdb:ads.spend"}
    users = found["sqlite:crm.users"]
    assert (users.owner, users.created, users.columns) == (
        "sales",
        None,
        (EntryColumn("id", "INTEGER"), EntryColumn("x")),
    )

    execute("drop view ids; create table leads (id integer)")
    (empty.root / "ads.duckdb").unlink()
    with pytest.raises(ProjectError, match=r"'ads' was not crawled.*there is no file ads\.duckdb"):
        empty.project.crawl()
    assert set(tables(empty)) ^ set(found) == {"sqlite:crm.ids", "sqlite:crm.leads"}
    assert tables(empty)["sqlite:crm.leads"].created
    configure(empty)
    empty.project.crawl()
    assert tables(empty) == {}


@pytest.mark.slow
def test_a_crawled_table_and_its_events_are_one_entry(empty, postgres, monkeypatch):
    postgres.execute(
        """create schema crawled; create table crawled.users (id bigint, email text);
        insert into crawled.users values (1, 'marker');
        create materialized view crawled.ids as select id from crawled.users;
        comment on table crawled.users is 'Who signed up.'; comment on column crawled.users.id is 'Ours.'"""
    )
    monkeypatch.setenv("CRM_PASSWORD", SECRET)
    configure(empty, crm={"url": postgres.url(password="${CRM_PASSWORD}"), "schemas": ["crawled"]})
    server = f"postgres://{HOST}:{postgres.port}"
    name, fields = (
        f"{server}/postgres.crawled.users",
        [{"name": "email", "description": "At work."}, {"name": "x"}],
    )
    told = dataset(
        "postgres.crawled.users", server, documentation={"description": "Told."}, schema={"fields": fields}
    )
    sent = event(1, [told], [dataset("signups", "kafka://broker")])
    empty.project.crawl()
    empty.project.import_events([sent])
    assert empty.project.crawl().changed == 0
    found = tables(empty)
    assert set(found) == {name, f"{server}/postgres.crawled.ids", "kafka://broker/signups"}
    assert (found[name].description, found[name].reads) == ("Who signed up.", ("kafka://broker/signups",))
    assert found[name].columns == (
        EntryColumn("id", "BIGINT", "Ours."),
        EntryColumn("email", "TEXT", "At work."),
    )

    monkeypatch.setenv("CRM_PASSWORD", "wrong-password")
    result = empty.cli("crawl")
    assert (result.exit_code, tables(empty)) == (1, found)
    assert "authentication failed" in result.stderr
    assert "wrong-password" not in result.output

    monkeypatch.setenv("CRM_PASSWORD", SECRET)
    postgres.execute("comment on table crawled.users is null")
    empty.project.crawl()
    assert tables(empty)[name].description == "Told."
    postgres.execute("drop table crawled.users cascade")
    empty.project.crawl()
    empty.project.import_events([sent])
    assert set(tables(empty)) == {"kafka://broker/signups"}


def test_a_database_that_is_down_can_be_retried_and_a_written_password_is_refused(empty):
    configure(empty, crm={"url": f"postgresql://ada@{HOST}:{free_port()}/crm"})
    with pytest.raises(TransientError, match="'crm' was not crawled"):
        empty.project.crawl()
    assert empty.cli("crawl", "--no-databases").exit_code == 0
    configure(empty, crm={"url": f"postgresql://ada:hunter2@{HOST}/crm"})
    with pytest.raises(
        ProjectError, match=r"headwater\.yml:3: databases\.crm\.url: holds a password"
    ) as caught:
        empty.project.crawl()
    assert "hunter2" not in str(caught.value)
