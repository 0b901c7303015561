"""What `preview` and `diff A B` report."""

import json
from dataclasses import replace

import pytest

from headwater.api.previews import estimate
from headwater.cli.preview_markdown import report_markdown
from headwater.lake.diff import Differ
from headwater.lake.diff_totals import totals
from headwater.lake.drafts import Draft, Published
from headwater.lake.schemas import Field, Schema
from headwater.project.days import ALL_DAYS
from headwater.project.errors import Refused
from headwater.project.tables import TableKind
from headwater.state import runs
from headwater.state.partitions import Partition, TableHead
from tests.library.features.monitored import declare
from tests.library.web.client import ORDERS_MONITOR
from tests.library.workspace import at_most, daily, day

ORDERS = "{{ source('raw', 'orders') }}"
PRICED = "{{ ref('priced') }}"
VIEW = "{{ config(materialized='view') }}"
EXPOSURES = """
exposures:
  - {name: board, type: dashboard, owner: {name: ada}, depends_on: ["ref('total')"]}
  - {name: census, type: dashboard, owner: {name: bob}, depends_on: ["ref('ids')"]}
"""


def priced(shop, columns="amount", where="true"):
    shop.model(
        "marts.priced", daily(owner="finance") + f"select _day, id, {columns} from {ORDERS} where {where}"
    )


def by_name(report):
    return {table.name.removeprefix("marts."): table for table in report.tables}


def figures(table):
    sums = [(moved.column, moved.before, moved.after) for moved in table.sums]
    return table.action, table.rows.added, table.rows.removed, table.rows.changed, sums


@pytest.fixture
def published(shop):
    shop.source()
    priced(shop)
    shop.model("marts.ids", daily() + f"select _day, id from {PRICED}")
    shop.model("marts.total", VIEW + f"select sum(amount) as total from {PRICED}")
    shop.write("dbt_project/models/exposures.yml", EXPOSURES)
    for n in (1, 2):
        shop.deliver(n, (n, n), (n + 10, 0))
    shop.run(1, 2)
    return shop


def test_an_edit_is_reported_alike_when_built_when_stored_and_when_promoted(published, monkeypatch):
    priced(published, "amount * 10 as amount")
    compared, between = [], Differ.between
    monkeypatch.setattr(Differ, "between", lambda name, a, b: compared.append(name) or between(name, a, b))
    report = published.project.preview("change")
    expected = {
        "priced": ("rebuilt", 0, 0, 2, [("amount", 3, 30)]),
        "ids": ("kept", 0, 0, 0, []),
        "total": ("kept", 1, 1, 0, [("total", 3, 30)]),
    }
    assert {name: figures(table) for name, table in by_name(report).items()} == expected
    assert sorted(compared) == ["marts.priced", "marts.total"]
    assert report.owners == {"finance": ["marts.priced"], "ada": ["board"]}
    assert published.project.report("change") == report

    shown = published.cli("preview", "--branch", "change", "--show")
    assert (shown.exit_code, "sum of amount: 3 → 30 (+900.0%)" in shown.stdout) == (0, True)
    document = json.loads(published.cli("preview", "--branch", "change", "--show", "--json").stdout)
    first = document["tables"][0]
    assert (document["branch"], first["name"], first["rebuilt"]) == ("change", "marts.priced", True)
    assert (first["rows"], first["findings"]) == ({"added": 0, "removed": 0, "changed": 2}, [])
    assert first["columns"] == [{"kind": "changed", "column": "amount", "rows": 2}]

    published.project.promote("change")
    released = published.project.diff_releases(1, 2)
    assert {name: figures(table) for name, table in by_name(released).items()} == expected
    assert released.owners == report.owners
    published.project.tag("v1.0", 1)
    assert published.cli("diff", "v1.0").stdout.startswith("From release 1 to 2\n3 tables reached")
    assert "No table changes." in published.cli("diff", 2, "latest").stdout
    assert published.cli("diff", 1, 2, "--key", "id").exit_code == 2


def test_keys_schemas_new_tables_and_those_no_longer_built(published):
    priced(published, "amount + 1 as amount, 'x' as note", "id <> 12")
    published.dbt_tests("priced", id=["unique"])
    published.model("marts.fresh", f"select id from {PRICED}")
    (published.root / "dbt_project/models/marts/ids.sql").unlink()
    (published.root / "dbt_project/models/exposures.yml").unlink()
    report = published.project.preview("change")
    tables = by_name(report)
    assert figures(tables["priced"]) == ("rebuilt", 0, 1, 3, [("amount", 3, 6)])
    assert [(change.kind, change.column) for change in tables["priced"].schema] == [("added", "note")]
    assert figures(tables["fresh"]) == ("new", 3, 0, 0, [])
    assert report.no_longer_built == ("marts.ids",)


def test_a_renamed_table_or_view_is_compared_with_what_it_was(published):
    models = published.root / "dbt_project/models"
    (models / "exposures.yml").unlink()
    for name in ("ids", "total"):
        (models / f"marts/{name}.sql").rename(models / f"marts/new_{name}.sql")
    priced(published, "amount * 10 as amount")
    tables = by_name(published.project.preview("change"))
    assert list(tables) == ["priced", "new_ids", "new_total"]
    assert figures(tables["new_ids"]) == ("renamed", 0, 0, 0, [])
    assert figures(tables["new_total"]) == ("renamed", 1, 1, 0, [("total", 3, 30)])


def test_errors_exit_3_and_markdown_keeps_text_as_text_within_its_size(published):
    priced(published, 'amount * 10 as amount, 1 as "<b>`a|@ada"')
    published.suite("marts.priced", at_most("amount", 15))
    done = published.cli("preview", "--branch", "change", "--format", "markdown")
    assert (done.exit_code, "- **Error**: `marts.priced 2024-01-02: " in done.stdout) == (3, True)
    assert "`` column added: <b>`a¦@ada INTEGER ``" in done.stdout
    report = published.project.report("change")
    many = "\n".join(report_markdown(replace(report, tables=report.tables * 2000)))
    assert (len(many) < 65_536, "more, which `--json` lists" in many) == (True, True)


def test_the_sum_of_a_personal_column_is_masked(published, monkeypatch):
    published.source(columns={"id": "bigint", "amount": {"type": "bigint", "tags": ["pii"]}})
    priced(published, "amount * 7001 as amount")
    done = published.cli("preview", "--branch", "change", "--json")
    assert ("21003" in done.stdout, done.exit_code) == (False, 0)
    tables = by_name(published.project.report("change"))
    assert (tables["priced"].masked, tables["total"].masked) == (("amount",), ("total",))
    monkeypatch.setenv("HEADWATER_SHOW_PII", "1")
    assert by_name(published.project.report("change"))["priced"].sums[0].after == 21003


def test_a_dry_run_and_a_declined_plan_leave_nothing(published, monkeypatch):
    priced(published, "amount * 10 as amount")
    planned = published.cli("preview", "--branch", "change", "--dry-run").stdout
    assert ("marts.priced" in planned, "Rough estimate" in planned) == (True, True)
    monkeypatch.setattr(estimate, "_LONG_SECONDS", 0)
    monkeypatch.setattr("headwater.cli.previewing.has_terminal", lambda: True)
    monkeypatch.setattr("click.confirm", lambda *_, **__: False)
    assert published.cli("preview", "--branch", "change").exit_code == 1
    assert (published.project.branches(), runs.in_progress(published.project._lake.database)) == ([], [])
    done = published.cli("preview", "--branch", "change", "--yes", "--date", day(2))
    assert ("Rough estimate" in done.stderr, "for 2024-01-02 only" in done.stdout) == (True, True)
    assert "sum of amount: 2 → 20" in done.stdout
    assert published.cli("preview", "--branch", "change", "--from", day(2)).exit_code == 2


def test_a_column_dropped_from_under_any_reader_is_an_error(shop):
    shop.source()
    priced(shop, "amount, 1 as a, 2 as b, 3 as c, 4 as d, 5 as e, 6 as spare")
    shop.model("marts.seen", VIEW + f"select a from {PRICED}")
    shop.model("marts.left", VIEW + f"select b from {PRICED}")
    features = "{{ config(meta={'features': {'entity': 'id', 'event_time': '_day'}}) }}"
    shop.model("features.all", features + f"select * from {PRICED}")
    shop.suite("marts.priced", at_most("c", 9, severity="warning"))
    shop.dbt_tests("priced", d=[{"not_null": {"config": {"severity": "warn"}}}])
    declare(shop, "spend", **ORDERS_MONITOR | {"predictions": "marts.priced", "features": ["e"]})
    for name, column in (("broken", "e"), ("sound", "*"), ("never_worked", "nothing")):
        shop.write(f"dbt_project/analyses/{name}.sql", f"-- title: {name}\nselect {column} from {PRICED};")
    shop.deliver(1, (1, 1))
    shop.run(1)
    requests = "select 1::bigint as id, timestamp '2024-01-02' as asked"
    shop.project.training_set("features.all", query=requests, at="asked", name="first")

    priced(shop, "amount, 1 as a, 2 as b, 3 as c, 4 as d, 5 as e")
    (error,) = shop.project.preview("change").findings
    assert str(error) == "features.all: it no longer has spare, which the training set first reads"
    with pytest.raises(Refused, match="--approve"):
        shop.project.promote("change")
    assert [note.reason for note in shop.project.promote("change", approve="unused").release.approvals] == [
        "unused"
    ]

    priced(shop)
    (shop.root / "dbt_project/models/marts/left.sql").unlink()
    report = shop.project.preview("change")
    assert (report.errors, report.feature_views) == (7, ["features.all"])
    text = " ".join(map(str, report.findings))
    for reader in (
        "marts.seen",
        "marts.left",
        "no column c",
        '"d"',
        "monitors/spend.yml",
        "broken.sql",
        "set first",
    ):
        assert reader in text


@pytest.mark.parametrize(
    ("after", "key", "expected"),
    [
        ("(1, 5), (2, 7), (2, 8)", (), (0, 0, 0)),
        ("(2, 8), (1, 5), (2, 7)", (), (0, 0, 0)),
        ("(1, 5), (2, 8), (2, 7)", ("k",), (0, 0, 0)),
        ("(1, 5), (2, 8), (2, 9)", (), (0, 0, 1)),  # two positions differ, and one row
        ("(1, null), (2, 7), (2, 8)", ("k",), (0, 0, 1)),
        ("(1, 5), (2, 0), (2, 1)", ("k",), (2, 2, 0)),
        ("(1, 5), (3, 7), (4, 8)", (), (0, 0, 2)),
        ("(1, 5), (3, 7), (4, 8)", ("k",), (2, 2, 0)),
        ("(1, 5), (2, 7), (3, 9)", (), (1, 1, 0)),
    ],
)
def test_the_counts_do_not_depend_on_where_rows_lie(shop, after, key, expected):
    lake, drafts = shop.project._lake, []
    schema = lake.documents.keep(Schema((Field(1, "k", "INTEGER"), Field(2, "v", "INTEGER")), 2))
    with lake.connect() as connection:
        for rows in ("(1, 5), (2, 7), (2, 8)", after):
            query = f"from (values {rows}) t(k, v)"
            files = lake.write(connection, query, "marts.t", schema, [ALL_DAYS], TableKind.WHOLE)[ALL_DAYS]
            drafts.append(Draft(Published(lake)))
            head = TableHead("marts.t", TableKind.WHOLE, "table", schema, "")
            drafts[-1].stage(head, [Partition("marts.t", ALL_DAYS, schema, files, version=files[0].path)])
        counts, _ = totals(Differ.between("marts.t", *drafts), connection, key)
    assert (counts.added, counts.removed, counts.changed) == expected
