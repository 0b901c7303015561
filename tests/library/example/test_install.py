"""Headwater works when it is installed outside its checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]


def call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def identify(repository):
    call("git", "config", "user.name", "t", cwd=repository)
    call("git", "config", "user.email", "t@example.com", cwd=repository)


def commit(repository, appended):
    for name, text in appended.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        with (repository / name).open("a") as file:
            file.write(text)
    call("git", "add", "--all", cwd=repository)
    call("git", "commit", "-qm", "More", cwd=repository)


@pytest.fixture
def checkout(tmp_path):
    """A copy of the working tree, with the litter that a developer's has, as a git repository."""
    copy = tmp_path / "checkout"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".git", ".venv", ".headwater", "landing", ".*_cache")
    )
    (copy / "dbt_project/dev.duckdb").write_text("litter")
    call("git", "init", "-q", "--initial-branch", "main", cwd=copy)
    identify(copy)
    commit(copy, {})
    return copy


@pytest.mark.needs("git")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_then_run(checkout, tmp_path, origin):
    if origin == "wheel":
        call(
            sys.executable,
            "-m",
            "build",
            "--wheel",
            "--no-isolation",
            "--outdir",
            tmp_path / "dist",
            checkout,
        )
        requirement = next((tmp_path / "dist").iterdir()).as_uri()
    else:
        requirement = f"git+{checkout.as_uri()}"
    # The new environment borrows this one's libraries, though not its link to the checkout.
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    (next(tmp_path.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    python, headwater = tmp_path / "env/bin/python", tmp_path / "env/bin/headwater"
    call(
        python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", requirement
    )
    shutil.rmtree(checkout)
    assert call(python, "-c", "import headwater; print(headwater.__file__)", cwd=tmp_path).startswith(
        str(tmp_path)
    )

    project = tmp_path / "my project"
    call(headwater, "init", project, "--example")
    assert not (project / "dbt_project/dev.duckdb").exists()
    assert len(list(project.glob("landing/flights/flights/*.csv"))) == 365
    assert (project / "examples/late_arrival/monitors/late_arrival.yml").is_file()
    assert "published 1 day" in call(headwater, "run", "flights", "--date", "2013-01-01", cwd=project)
    assert "4 passed" in call(python, "-m", "pytest", "-k", "_job", cwd=project)
    (dependency,) = tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]
    assert dependency.startswith(f"headwater[airflow] @ {requirement}")


def follow(beginning, folder):
    """Runs the README's block that begins so, except for `headwater up`, which would never return."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if block.startswith(beginning))
    path = shlex.quote(str(Path(sys.executable).parent))
    return call("bash", "-ec", f"PATH={path}:$PATH\n" + re.sub(r"(?m)^headwater up.*", "", block), cwd=folder)


@pytest.mark.needs("make")
@pytest.mark.needs("git")
def test_a_fork_removes_the_example_adds_its_own_and_merges_upstream(checkout, tmp_path):
    fork = tmp_path / "fork"
    call("git", "clone", "-q", "--origin", "upstream", checkout, fork)
    identify(fork)
    shutil.copytree(fork / "examples/late_arrival", fork, dirs_exist_ok=True)
    (fork / ".venv/bin").mkdir(parents=True)
    (fork / ".venv/bin/activate").touch()
    follow(". .venv/bin/activate", fork)
    assert len(list(fork.glob("landing/flights/flights/*.csv"))) == 365
    (fork / "landing/orders_2026-03-02.csv").write_text("id,customer\n1,Ada\n")
    assert "Ada" in follow("make remove-example", fork)
    assert not (fork / "landing/flights").exists()
    # The example has files of this name, and one so like this that git would take it for a rename.
    like_the_example = (checkout / "dags/flights.py").read_text().replace('"flights"', '"shop"')
    (fork / "dags/shop.py").write_text(like_the_example)
    commit(fork, {"dbt_project/models/staging/_staging.yml": "version: 2\n"})
    folders = (
        "sources",
        "spark_jobs",
        "expectations",
        "dags",
        "dbt_project",
        "examples",
        "monitors",
        "queries",
    )
    assert [Path(name).name for name in call("git", "ls-files", *folders, cwd=fork).split()] == [
        *("maintenance.py", "shop.py", "dbt_project.yml", "generate_schema_name.sql", "_staging.yml"),
        *("stg_orders.sql", "profiles.yml", "orders.json", "orders.yml"),
    ]

    own_tests = ["tests/pipeline/conftest.py", "tests/pipeline/test_project.py"]
    assert call("git", "ls-files", "tests/pipeline", cwd=fork).split() == own_tests
    assert re.findall(r"tests/\w+", call("make", "-n", "test", cwd=fork)) == ["tests/pipeline"]
    assert "tests/pipeline tests/library" in call("make", "-n", "test", cwd=checkout)

    shared = ["dags/maintenance.py", "docs/gates.md", "src/headwater/cli/up.py"]
    example = ["dags/flights.py", "spark_jobs/flights.py", "sources/flights/gates.yml"]
    example += ["dbt_project/models/staging/_staging.yml", "tests/pipeline/test_flights_job.py"]
    commit(checkout, dict.fromkeys([*shared, *example], "# newer\n"))
    before = call("git", "rev-parse", "HEAD", cwd=fork).strip()
    follow("git fetch upstream", fork)
    assert call("git", "diff", "--name-only", before, cwd=fork).split() == shared
    assert call("git", "status", "--porcelain", cwd=fork) == ""
    assert "Already up to date" in follow("git fetch upstream", fork)

    commit(checkout, {"docs/gates.md": "Theirs.\n"})
    commit(fork, {"docs/gates.md": "Ours.\n"})
    with pytest.raises(AssertionError, match="unmerged"):
        follow("git fetch upstream", fork)
    assert call("git", "status", "--porcelain", cwd=fork) == "UU docs/gates.md\n"
