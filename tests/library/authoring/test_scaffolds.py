import json
import os
import re
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import yaml

import headwater
from headwater.project.contracts import load_sources
from headwater.project.errors import UsageError
from tests.library.ingest.test_formats import as_parquet, as_workbook
from tests.library.workspace import at_most, day, statuses


def proposed(shop, path, content):
    shop.project.new_source("shop.orders", shop.write(path, content))
    return yaml.safe_load((shop.root / "sources/shop/orders.yml").read_text())


@pytest.mark.slow
def test_the_tutorial_adds_five_files_and_edits_none(tmp_path):
    text = (Path(__file__).parents[3] / "docs/tutorial.md").read_text()
    first, *steps = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def follow(script, folder):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def own_files():
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
        names = follow("git ls-files --others --exclude-standard", project).splitlines()
        return {name: (project / name).read_bytes() for name in names}

    follow(first, tmp_path)
    project = tmp_path / "shop"
    before = own_files()
    printed = follow("".join(steps), project)
    after = own_files()
    assert before.items() <= after.items()
    assert len(after) - len(before) == 5
    assert re.findall(r"```text\n(.*?)```", text, re.DOTALL)[-1] in printed


@pytest.mark.parametrize(
    ("name", "content", "columns", "others"),
    [
        (
            "a.csv",
            "Export\n\nOrder ID,zip,Total (€),paid,seen,order,n,country,ratio\n1,12345,1.50,yes,13/01/2024,0,NA,NA,.5\n2,94110,2.25,no,01/02/2024,1,5,ZA,1e3\n",
            {"order_id": "bigint", "zip": "text", "total": {"type": "decimal(18,2)", "aliases": ["Total (€)"]}, "paid": "boolean", "seen": "date",
             "order": "bigint", "n": {"type": "bigint", "null_values": ["NA"]}, "country": "text", "ratio": "double"},
            {"dates": "day_first"},
        ),
        ("a.csv", "a;b;c\n1.234;2,5;x\n2.000.000;3;y\n", {"a": "bigint", "b": "double", "c": "text"}, {"decimal": ","}),
        ("a.csv", 'a,b,c\n03/04/2026,"1,234",\n', {"a": "text", "b": "text", "c": "text"}, {}),
        (
            "a.json",
            '{"count": 2, "data": [{"userId": 1, "code": "12", "at": "2024-01-01T10:00Z", "tags": [{"v": 1.5}], "any": 1}, {"userId": 2, "code": "3", "at": null, "tags": [], "any": [2]}]}',
            {"user_id": {"type": "bigint", "aliases": ["userId"]}, "code": "text", "at": {"type": "timestamp", "optional": True},
             "tags": {"type": "list", "items": {"type": "struct", "columns": {"v": "double"}}}, "any": "json"},
            {"records": "data"},
        ),
        ("a.parquet", as_parquet(["n", "d", "l"], [(1, Decimal("1.5"), [date(2024, 1, 1)])]), {"n": "bigint", "d": "decimal(2,1)", "l": {"type": "list", "items": "date"}}, {}),
        ("a.xlsx", as_workbook([["Title"], ["on", "at", "x"], [date(2024, 1, 1), datetime(2024, 1, 1, 5), 1.5]]), {"on": "date", "at": "timestamp", "x": "double"}, {}),
        ("a.csv", ",name,code,tel\n0,Ann,12E3,612 345 678\n1,Bob,45E1,612 345 679\n", {"column_1": "bigint", "name": "text", "code": "text", "tel": "text"}, {}),
        ("a.csv", "name,dx\nAnn,001.10,\nBob,250.00,\n", {"name": "text", "dx": "text"}, {}),
        ("a.csv", "name\nSmith; J\nJones; K\n", {"name": "text"}, {}),
    ],
    ids=range(9),
)  # fmt: skip
def test_a_proposal_runs_as_written(shop, name, content, columns, others):
    shop.write("dbt_project/models/.keep", "")
    contract = proposed(shop, f"landing/{name}", content)
    assert contract["columns"] == columns
    assert others.items() <= contract.items()
    shop.project.new_job("orders")
    result = shop.run(1)
    assert (statuses(result), result.days[0].findings) == ("p", ())
    assert shop.rows("from staging.stg_orders") == shop.rows("from clean.orders") != []


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("in/orders_2024-01-02.csv", "in/orders_{date}.csv"),
        ("in/2024/01/02/part-0001.csv", "in/{date:%Y/%m/%d}/part-*.csv"),
        ("in/orders_20240102T0530.csv", "in/orders_{date:%Y%m%d}T*.csv"),
        ("in/[x] 02.01.2024.csv", "in/[[]x] {date:%d.%m.%Y}.csv"),
    ],
)
def test_the_date_in_the_path(shop, path, pattern):
    shop.write("in/[x] 31.12.2023.csv", "")
    assert proposed(shop, path, "id\n1\n")["path"] == pattern
    assert statuses(shop.run(2)) == "p"


def test_a_scaffolds_hints_work_when_followed(shop):
    proposed(shop, "in/2024-01-01.csv", "id,sold\n1,01.03.2024\n")
    shop.project.new_source("shop.names", shop.write("in/names.csv", "id,name\n1,Ann\n"))
    shop.project.new_job("named", ["raw.orders", "raw.names"])
    contract, job = (shop.root / name for name in ("sources/shop/orders.yml", "spark_jobs/named.py"))
    contract.write_text(
        contract.read_text().replace("# dates:", "dates:").replace("sold: text", "sold: date")
    )
    hint = job.read_text().replace("# rows =", "rows =").replace('"KEY"', '"id"')
    job.write_text(hint.replace("import ids, job", "import ids, job, join"))
    assert statuses(shop.run(1)) == "p"
    assert shop.rows("select sold, name from clean.named") == [(date(2024, 3, 1), "Ann")]
    assert not any(result.description for result in shop.project.search("clean.named").results)


def test_refusals_write_nothing(shop):
    with pytest.raises(UsageError, match="day-first or month-first"):
        proposed(shop, "in/02-01-2024.csv", "id\n1\n")
    shop.suite("raw.orders")
    with pytest.raises(UsageError, match="already exists"):
        proposed(shop, "in/all.csv", "id\n1\n")
    assert not (shop.root / "sources/shop").exists()


@pytest.mark.slow
def test_check_reports_every_mistake_with_its_line(shop):
    shop.source()
    shop.write(
        "expectations/raw/orders.json",
        json.dumps({"expectations": [at_most("id", 1), at_most("amuont", 1)]}, indent=1),
    )
    shop.write("spark_jobs/copy.py", "import os\nimport nope\ndef copy(raw_orders): ...")
    shop.model("marts.x", "select 1\nfrom {{ source('raw', 'orders') }}\nwhere where")
    shop.write("dags/a.py", "from headwater.airflow import pipeline_tasks\npipeline_tasks('shpo', __file__)")
    shop.write("dags/b.py", "from airflow.sdk import DAG\nDAG('b', schedul=None)")
    done = shop.cli("check")
    assert done.exit_code == 1
    starts = [
        "spark_jobs/copy.py:2: ModuleNotFoundError",
        "expectations/raw/orders.json:12: raw.orders has no column 'amuont'. Did you mean 'amount'?",
        "dbt_project/models/marts/x.sql:3: Parser Error",
        "dags/a.py:2: there is no pipeline 'shpo'. Did you mean 'shop'?",
        "dags/b.py:2: TypeError",
    ]
    assert [
        line[: len(start)] for line, start in zip(done.stdout.splitlines(), starts, strict=True)
    ] == starts
    assert shop.tables() == {}

    shop.model("marts.x", "select 1\nfrom {{ source('raw', 'ordres') }}")
    (problem, *_) = json.loads(shop.cli("check", "--json").stdout)["problems"]
    assert (problem["line"], problem["message"]) == (
        2,
        "it reads 'raw.ordres', which was not found. Did you mean 'raw.orders'?",
    )


def test_an_exported_contract_is_valid_odcs_and_comes_back_whole(shop, new_workspace):
    lines = {"type": "list", "items": {"type": "struct", "columns": {"price": "decimal(12,2)"}}}
    columns = {
        "id": {"type": "integer", "required": True, "tags": ["pii"], "aliases": ["no"]},
        "at": {"type": "timestamp", "since": day(1)},
        "j": "json",
        "lines": lines,
    }
    shop.source(
        columns=columns,
        key=["at", "id"],
        owner="finance",
        description="Two\nlines.",
        quarantine_up_to="0.5%",
        load="merge",
    )
    done = shop.cli("contract", "export", "raw.orders")
    jsonschema.validate(
        yaml.safe_load(done.stdout),
        json.loads((files("open_data_contract_standard") / "schema.json").read_text()),
    )
    assert "id.aliases: kept only in customProperties" in done.stderr
    other = new_workspace()
    assert other.cli("contract", "import", other.write("odcs.yaml", done.stdout)).stderr == ""
    assert load_sources(other.project.settings)[0].contract == load_sources(shop.project.settings)[0].contract


def test_an_imported_contract_says_what_it_left(shop):
    document = """
        apiVersion: v3.0.2
        kind: DataContract
        domain: Sales EU
        team: [{username: finance, role: Owner}]
        slaProperties: [{property: latency, value: 1}]
        schema:
          - name: Orders
            properties:
              - {name: id, physicalName: ORDER_NO, logicalType: integer, primaryKey: true}
              - {name: at, logicalType: date, physicalType: timestamp_tz}
              - {name: amount, logicalType: number, physicalType: "NUMERIC(9, 2)", quality: [{rule: x}]}
              - {name: opens, logicalType: time}
    """
    carried = shop.project.import_contract(shop.write("odcs.yaml", document))
    assert [note.split(":")[0] for note in carried.left] == [
        "slaProperties",
        "servers",
        "orders.amount.quality",
        "orders.opens",
    ]
    shop.write(
        "landing/sales_eu/orders/2024-01-01.csv", "ORDER_NO,at,amount,opens\n1,2024-01-01 10:00,1.50,09:00\n"
    )
    assert statuses(shop.run(1, pipeline="sales_eu")) == "p"


@pytest.mark.parametrize("folder", ["2026", "no"])
def test_a_project_may_have_a_name_that_yaml_would_not_read_as_text(shop, tmp_path, folder):
    assert shop.cli("init", tmp_path / folder).exit_code == 0
    assert headwater.open(tmp_path / folder).settings.name == folder
