"""Puts a dbt project in the place of dbt_project/, and builds a copy of it with plain dbt."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import duckdb

DBT = Path(sys.executable).with_name("dbt")


def drop_in(shop, files):
    """`files` is the whole project, by path. It is named `theirs` unless it has a dbt_project.yml."""
    folder = shop.root / "dbt_project"
    shutil.rmtree(folder)
    for path, text in {"dbt_project.yml": "name: theirs\nprofile: theirs\n", **files}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(dedent(text))
    return folder


def dbt(folder, *words):
    environment = {**os.environ, "TZ": "UTC", "DO_NOT_TRACK": "1"}
    return subprocess.run([DBT, *words], cwd=folder, env=environment, capture_output=True, text=True)


def failed_nodes(folder):
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    return {result["unique_id"] for result in results if result["status"] in ("error", "fail")}


def described(read, table):
    return [row[:2] for row in read(f"describe {table}")], sorted(read(f"from {table}"), key=repr)


def relations_in(database):
    """The columns and rows of every table and view in a DuckDB file, by name."""
    with duckdb.connect(database) as connection:
        connection.execute(f"set TimeZone = 'UTC'; set file_search_path = '{database.parent}'")
        read = lambda query: connection.execute(query).fetchall()  # noqa: E731
        names = read("select lower(table_schema || '.' || table_name) from information_schema.tables")
        return {name: described(read, name) for (name,) in names}


def relations_of(shop, names, **options):
    with shop.project.cursor("select 1 from duckdb_views() limit 0", **options) as cursor:
        return {name: described(lambda query: cursor.execute(query).fetchall(), name) for name in names}
