"""The tests that `init` and `new job` write, and those in docs/testing.md, pass in a new project."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import headwater
from headwater.api.template import write_project

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.slow
def test_they_pass_in_the_tutorials_project(tmp_path):
    write_project(tmp_path, example=False)
    written = re.findall(r"cat > (\S+) <<'EOF'\n(.*?)EOF", (DOCS / "tutorial.md").read_text(), re.DOTALL)
    conftest, *examples = re.findall(r"```python\n(.*?)```", (DOCS / "testing.md").read_text(), re.DOTALL)
    assert conftest == (tmp_path / "tests/pipeline/conftest.py").read_text()
    for name, text in (*written, ("tests/pipeline/test_examples.py", "\n".join(examples))):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "tests/pipeline/conftest.py").unlink()  # `new job` writes it for a project that has none
    project = headwater.open(tmp_path)
    project.new_source("shop.orders", tmp_path / written[0][0])
    project.new_job("orders")
    project.new_job("again", ["clean.orders", "raw.orders"])
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)
    assert " 6 passed" in done.stdout and done.returncode == 0, done.stdout


def test_the_fixtures_load_no_engine_until_they_are_used():
    code = "import sys, headwater.testing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"duckdb", "pyarrow", "pyspark", "dbt", "pydantic", "sqlalchemy"} & set(loaded.split())
