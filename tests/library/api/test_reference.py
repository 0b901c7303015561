"""What `import headwater` exports, and the reference that is written from it."""

import ast
import inspect
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import headwater

ROOT = Path(__file__).parents[3]


def has_docstring(defined):
    """Its source is read, since a dataclass without a docstring is given its signature as one."""
    return bool(ast.get_docstring(ast.parse(inspect.getsource(defined)).body[0]))


def test_the_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts/python_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "Run scripts/python_reference.py"


def test_every_exported_name_has_a_docstring():
    assert [name for name in headwater.__all__ if not has_docstring(getattr(headwater, name))] == []


@pytest.mark.parametrize("name", ["Project", "Rows", "TrainingRows"])
def test_every_public_method_has_a_docstring(name):
    methods = inspect.getmembers(getattr(headwater, name), inspect.isfunction)
    assert [name for name, method in methods if not name.startswith("_") and not method.__doc__] == []


def test_type_checkers_see_the_names_that_are_exported():
    imports = (
        node for node in ast.walk(ast.parse(inspect.getsource(headwater))) if isinstance(node, ast.ImportFrom)
    )
    seen = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert seen == {name: getattr(headwater, name).__module__ for name in headwater.__all__ if name != "open"}


def test_a_name_is_loaded_only_when_it_is_used():
    script = """
import sys, headwater
loaded = lambda: {name for name in sys.modules if name.startswith("headwater.")}
assert "Project" in dir(headwater) and not hasattr(headwater, "Nothing") and not loaded()
assert issubclass(headwater.UsageError, headwater.HeadwaterError)
assert loaded() == {"headwater.project", "headwater.project.errors"}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
