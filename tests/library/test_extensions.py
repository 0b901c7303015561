"""The boundary between the core and the extensions."""

import subprocess
import sys

import grimp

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
