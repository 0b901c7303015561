"""A small project that a test fills with files."""

import json
import os
import shutil
from datetime import date
from pathlib import Path
from textwrap import dedent

import fsspec
import yaml
from click.testing import CliRunner

import headwater
from headwater.api.template import write_project
from headwater.cli.group import cli
from headwater.state.database import Database

ORDERS = {"id": "bigint", "amount": "bigint"}
TABLE_NAMES = "select schema_name || '.' || view_name from duckdb_views() where not internal"


def day(n):
    return date(2024, 1, n)


def daily(**meta):
    """The config block of a daily dbt model."""
    return (
        "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='_day', "
        f"batch_size='day', begin='2024-01-01', meta={meta!r}) }}}}\n"
    )


def expect(kind, severity="critical", **arguments):
    return {"type": f"expect_{kind}", "kwargs": arguments, "severity": severity}


def at_most(column, limit, **others):
    return expect("column_values_to_be_between", column=column, max_value=limit, **others)


class Workspace:
    servers = {}  # under --scaled: by variable, what makes a new value for it

    def __init__(self, root: Path):
        self.root = root
        self.environment = {name: make() for name, make in self.servers.items()}
        write_project(root, example=False)
        # dbt takes a second to parse even an empty project, so it is there only once a test needs it.
        self._dbt_project = (root / "dbt_project/dbt_project.yml").rename(root / "dbt_project/later")

    @property
    def project(self):
        os.environ.update(self.environment)
        return headwater.open(self.root)

    def become_copy_of(self, other):
        shutil.rmtree(self.root)
        shutil.copytree(other.root, self.root)
        self.environment = {name: make(other.environment[name]) for name, make in self.servers.items()}

    def lake_files(self):
        lake = self.project.settings.lake
        files, path = fsspec.url_to_fs(str(lake), use_listings_cache=False)
        return {name.removeprefix(f"{path}/"): files.cat_file(name) for name in files.find(path)}

    def in_catalog(self, sql):
        """Runs SQL in the catalog's database."""
        with Database(self.project.settings).transaction() as connection:
            result = connection.exec_driver_sql(sql)
            return result.all() if result.returns_rows else None

    def write(self, path, content):
        if path.startswith("dbt_project/") and self._dbt_project.exists():
            self._dbt_project.rename(self.root / "dbt_project/dbt_project.yml")
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return file

    def source(self, name="orders", columns=ORDERS, pipeline="shop", **settings):
        contract = {"path": f"landing/{name}/{{date}}*.csv", "columns": columns, **settings}
        if settings.keys() & {"sql", "http", "push"}:
            del contract["path"]
        self.write(f"sources/{pipeline}/{name}.yml", yaml.safe_dump(contract, sort_keys=False))

    def deliver(self, n, *rows, name="orders", header="id,amount", suffix=""):
        lines = [header, *(row if isinstance(row, str) else ",".join(map(str, row)) for row in rows)]
        return self.write(f"landing/{name}/{day(n)}{suffix}.csv", "\n".join(lines) + "\n")

    def job(self, name, parameters, body, **settings):
        arguments = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        lines = "\n".join(f"    {line}" for line in dedent(body).strip().splitlines())
        imports = "from pyspark.sql import functions as F\nfrom headwater.spark import job\n"
        self.write(
            f"spark_jobs/{name}.py", f"{imports}@job({arguments})\ndef {name}({parameters}):\n{lines}\n"
        )

    def model(self, name, sql):
        self.write(f"dbt_project/models/{name.replace('.', '/')}.sql", sql)

    def dbt_tests(self, model, **by_column):
        columns = [{"name": name, "data_tests": tests} for name, tests in by_column.items()]
        document = {"models": [{"name": model, "columns": columns}]}
        self.write(f"dbt_project/models/{model}.yml", yaml.safe_dump(document))

    def suite(self, table, *expectations):
        document = {"name": table, "expectations": expectations}
        self.write(f"expectations/{table.replace('.', '/')}.json", json.dumps(document))

    def run(self, first, last=None, pipeline="shop", **options):
        return self.project.run(pipeline, day(first), last and day(last), **options)

    def approve(self, first, last=None, pipeline="shop"):
        return self.project.approve(pipeline, day(first), last and day(last), reason="checked", user="ada")

    def rows(self, query):
        with self.project.cursor(query) as cursor:
            return sorted(cursor.fetchall(), key=repr)

    def column(self, query):
        return sorted(value for (value,) in self.rows(query))

    def days(self, table):
        return self.column(f"select distinct day(_day) from {table}")

    def tables(self):
        """Every published table's rows."""
        if not self.project.releases():
            return {}
        with self.project.cursor(TABLE_NAMES) as cursor:
            names = sorted(name for (name,) in cursor.fetchall())
            return {name: sorted(cursor.execute(f"from {name}").fetchall(), key=repr) for name in names}

    def cli(self, *arguments):
        os.environ.update(self.environment)
        return CliRunner().invoke(cli, ["-C", str(self.root), *map(str, arguments)], catch_exceptions=False)


def statuses(result):
    """'ph': the first day published and the second held. Also u for unchanged and w for waiting."""
    return "".join(outcome.status[0] for outcome in result.days)


def errors(result):
    return [finding for outcome in result.days for finding in outcome.findings if finding.holds]


def rebuilt(result):
    """How many table-days of each table a run published."""
    return {change.table: change.days for change in result.release.tables} if result.release else {}
