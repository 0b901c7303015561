"""One generated project as Headwater, plain dbt and SQLMesh each want it, and how each runs some days."""

from importlib.metadata import version

import duckdb
import yaml

import headwater
from benchmarks.models.projects import FIRST
from benchmarks.timing import call, peer_python
from headwater.api.template import write_project
from headwater.project.days import shift

_MICROBATCH = (
    "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='_day', "
    f"batch_size='day', begin='{FIRST}', lookback=0) }}}}\n"
)


class Headwater:
    """It also loads the files, and adds gates, profiles, lineage and a release."""

    def __init__(self, root, project, environment=None):
        self.root, self.project, self.environment = root, project, environment

    def write(self, days):
        write_project(self.root, example=False)
        self.write_models()
        files = {}
        for name, source in self.project.sources.items():
            columns = {column: kind for column, (kind, _) in source.columns.items()}
            contract = {"path": f"landing/{name}/{{date}}.csv", "columns": columns}
            files[f"sources/shop/{name}.yml"] = yaml.safe_dump(contract, sort_keys=False)
        _write(self.root, files)
        for name, source in self.project.sources.items():
            (self.root / "landing" / name).mkdir(parents=True)
            for day in days:
                duckdb.execute(f"copy ({source.query(day)}) to '{self.root}/landing/{name}/{day}.csv'")
        self._call("status")  # which reads the project

    def write_models(self):
        _write(self.root, _dbt_files(self.project, "dbt_project/"))

    def run(self, first, last):
        self._call("run", "shop", "--from", first, "--to", last)

    def preview_and_promote(self, last, reached, key):
        self._call("preview", "--branch", "edit")
        self._call("promote", "edit")

    def _call(self, *arguments):
        call("headwater", *arguments, cwd=self.root, env=self.environment)

    def fetch(self, query):
        with headwater.open(self.root).cursor(query) as cursor:
            return cursor.fetchall()


class _Peer:
    """A tool that works in one DuckDB file. The feeds are loaded into it beforehand, untimed."""

    def __init__(self, root, project):
        self.root, self.project = root, project

    def load(self, days):
        with self._connect() as database:
            database.execute("create schema raw")
            for name, source in self.project.sources.items():
                rows = " union all ".join(
                    f"select date '{d}' as _day, * from ({source.query(d)})" for d in days
                )
                database.execute(f"create table raw.{name} as {rows}")

    def fetch(self, query):
        with self._connect() as database:
            return database.execute(query).fetchall()

    def _connect(self):
        # SQLMesh installs an older DuckDB.
        return duckdb.connect(self.root / "lake.duckdb", config={"storage_compatibility_version": "v1.4.0"})


class PlainDbt(_Peer):
    def write(self, days):
        pinned = (f"{name}=={version(name)}" for name in ("dbt-core", "dbt-duckdb", "duckdb"))
        self.program = peer_python(*pinned).with_name("dbt")
        output = {"type": "duckdb", "path": "lake.duckdb", "schema": "marts", "threads": 2}
        tables = [{"name": name, "config": {"event_time": "_day"}} for name in self.project.sources]
        settings = {
            "dbt_project.yml": {
                "name": "shop",
                "profile": "shop",
                "flags": {"send_anonymous_usage_stats": False},
            },
            "profiles.yml": {"shop": {"target": "prod", "outputs": {"prod": output}}},
            "models/_sources.yml": {"sources": [{"name": "raw", "tables": tables}]},
        }
        _write(self.root, _dbt_files(self.project) | {n: yaml.safe_dump(s) for n, s in settings.items()})
        self.load(days)
        call(self.program, "parse", "--quiet", cwd=self.root, env={"TZ": "UTC"})

    def run(self, first, last):
        window = ("--event-time-start", first, "--event-time-end", shift(last, 1))
        call(self.program, "build", "--quiet", *window, cwd=self.root, env={"TZ": "UTC"})


class SqlMesh(_Peer):
    def write(self, days):
        self.program = peer_python("sqlmesh==0.236.4").with_name("sqlmesh")
        config = {
            "gateways": {"local": {"connection": {"type": "duckdb", "database": "lake.duckdb"}}},
            "model_defaults": {"dialect": "duckdb", "start": str(FIRST)},
            "disable_anonymized_analytics": True,
        }
        _write(self.root, {"config.yaml": yaml.safe_dump(config)})
        self.write_models()
        self.load(days)
        call(self.program, "create_external_models", cwd=self.root)
        call(self.program, "info", cwd=self.root)  # which reads the project

    def write_models(self):
        files = {}
        days_asked = "(select * from {} where _day between @start_date and @end_date)"
        relations = {name: days_asked.format(f"raw.{name}") for name in self.project.sources}
        relations |= {name: days_asked.format(f"marts.{name}") for name in self.project.models}
        for name, model in self.project.models.items():
            files[f"models/{name}.sql"] = (
                f"MODEL (name marts.{name}, kind INCREMENTAL_BY_TIME_RANGE (time_column _day), "
                f"audits (not_null(columns := ({model.not_null}))));\n{model.sql.format_map(relations)}"
            )
        _write(self.root, files)

    def run(self, first, last):
        if first == FIRST:
            arguments = ("plan", "--auto-apply", "--no-prompts", "--execution-time", shift(last, 1))
        else:
            arguments = ("run", "--start", first, "--end", last)
        call(self.program, *arguments, cwd=self.root)

    def preview_and_promote(self, last, reached, key):
        applying = ("--auto-apply", "--no-prompts", "--execution-time", shift(last, 1))
        call(self.program, "plan", "dev", *applying, cwd=self.root)
        call(self.program, "table_diff", "prod:dev", "--select-model", reached, "--on", key, cwd=self.root)
        call(self.program, "plan", *applying, cwd=self.root)


def check_same_rows(project, tools):
    """Assert that the tools have built the same keys and amounts in every model."""
    sums = (
        f"select '{name}', count(*), sum(hash(_day::date, {model.not_null}, amount::bigint)) from marts.{name}"
        for name, model in project.models.items()
    )
    query = f"{' union all '.join(sums)} order by 1"
    first, *others = (tool.fetch(query) for tool in tools)
    assert all(rows for _, rows, _ in first)
    assert all(other == first for other in others)


def _dbt_files(project, folder=""):
    relations = {name: f"{{{{ source('raw', '{name}') }}}}" for name in project.sources}
    relations |= {name: f"{{{{ ref('{name}') }}}}" for name in project.models}
    files = {
        f"{folder}models/marts/{name}.sql": _MICROBATCH + model.sql.format_map(relations)
        for name, model in project.models.items()
    }
    tests = [
        {"name": name, "columns": [{"name": model.not_null, "data_tests": ["not_null"]}]}
        for name, model in project.models.items()
    ]
    return files | {f"{folder}models/marts/_marts.yml": yaml.safe_dump({"models": tests})}


def _write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if not (root / name).exists() or (root / name).read_text() != text:  # or a tool would parse it again
            (root / name).write_text(text)
