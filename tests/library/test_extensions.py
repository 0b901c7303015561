"""The boundary between the core and the extensions."""

import subprocess
import sys
from dataclasses import replace

import grimp
import pytest

from headwater.project import extension_points
from headwater.project.documents import Document
from headwater.project.errors import ProjectError, StepError
from headwater.project.meta_keys import MetaKey
from tests.library.workspace import day, errors

EXTENSIONS = {"extensions", "tracking"}
ENTRY_POINTS = {"airflow", "api", "cli", "serve", "web"}


def package_of(module):
    return module.partition(".")[2].partition(".")[0]


def test_the_core_names_no_extension_even_in_annotations():
    # import-linter is set to skip imports under TYPE_CHECKING. The top package exports the public types.
    graph = grimp.build_graph("headwater", cache_dir=None)
    importers = {
        package_of(importer)
        for module in graph.modules
        if package_of(module) in EXTENSIONS
        for importer in graph.find_modules_that_directly_import(module)
    }
    assert "api" in importers
    assert importers - {""} <= EXTENSIONS | ENTRY_POINTS


def test_extensions_are_loaded_on_first_use_and_start_no_engine():
    program = """
import sys
from headwater import extensions
from headwater.project.extension_points import registered

extensions.register()
assert not [name for name in sys.modules if name.startswith(("headwater.extensions.", "headwater.plan"))]
assert registered().table_kinds
assert not {"dbt", "great_expectations", "pandas", "pyspark", "scipy", "sqlglot"} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


class Limit(Document, frozen=True):
    columns: int


class LimitKey(MetaKey):
    name, spec = "limit", Limit

    def parse(self, materialization, meta):
        if meta.get("limit") == 0:
            raise ValueError("limit: a table needs a column.")
        return Limit(columns=meta["limit"]) if "limit" in meta else None


def refuse_wide_tables(table, columns):
    if (limit := LimitKey().of(table)) and len(columns) > limit.columns:
        raise StepError(f"{table.name} has {len(columns)} columns", structural=True)


def test_an_extension_takes_a_setting_from_meta_and_checks_a_tables_columns(shop, monkeypatch):
    def limit_to(columns):
        config = f"{{{{ config(materialized='table', meta={{'limit': {columns}}}) }}}}"
        shop.model("marts.pairs", config + "select id, amount from {{ source('raw', 'orders') }}")

    shop.source()
    shop.deliver(1, (1, 5))
    limit_to(1)
    assert shop.project.plan("shop", day(1)).days  # caches an outline that was read without the extension

    points = replace(
        extension_points.registered(), meta_keys=[LimitKey()], column_checks=[refuse_wide_tables]
    )
    monkeypatch.setattr(extension_points, "_load", lambda: points)
    assert "marts.pairs has 2 columns" in str(errors(shop.run(1)))
    limit_to(2)
    assert errors(shop.run(1)) == []
    limit_to(0)
    with pytest.raises(ProjectError, match=r"pairs\.sql: limit: a table needs a column"):
        shop.run(1)
