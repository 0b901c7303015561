"""The GitHub Actions workflow that `init` writes."""

import os
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.library.workspace import at_most


def workflow(shop):
    return yaml.safe_load((shop.root / ".github/workflows/headwater.yml").read_text())


def steps(shop):
    return {step["name"]: step for step in workflow(shop)["jobs"]["check"]["steps"] if "run" in step}


def run_step(shop, name, summary, **environment):
    """Runs a step as GitHub does, and returns its exit status."""
    python = shlex.quote(sys.executable)
    commands = "".join(f'{tool}() {{ {python} -m {tool} "$@"; }}\n' for tool in ("headwater", "pytest"))
    environment = os.environ | environment | {"GITHUB_STEP_SUMMARY": str(summary)}
    script = commands + steps(shop)[name]["run"]
    return subprocess.run(
        ["bash", "-e", "-c", script], cwd=shop.root, env=environment, check=False
    ).returncode


def test_it_can_only_read_and_pastes_nothing_into_a_shell(shop):
    assert workflow(shop)["permissions"] == {"contents": "read"}
    assert [name for name, step in steps(shop).items() if "${{" in step["run"]] == []
    assert [name for name, step in steps(shop).items() if "secrets." in str(step)] == ["Preview"]


def test_without_secrets_the_summary_says_that_there_is_no_preview(shop, tmp_path):
    summary = tmp_path / "summary.md"
    assert run_step(shop, "Preview", summary, HEADWATER_LAKE="", HEADWATER_DATABASE="") == 0
    assert "No preview" in summary.read_text()


@pytest.mark.slow
def test_its_commands_check_test_and_preview_a_change(new_workspace, tmp_path):
    production, change, summary = new_workspace(), new_workspace(), tmp_path / "summary.md"
    for shop in (production, change):
        shop.source()
    production.deliver(1, (1, 10))
    production.run(1)
    assert [run_step(change, name, summary) for name in ("Check", "Test")] == [0, 0]
    state = production.root / ".headwater"
    secrets = {"HEADWATER_LAKE": f"{state}/lake", "HEADWATER_DATABASE": f"sqlite:///{state}/catalog.db"}
    secrets |= production.environment
    for limit, status in ((50, 0), (5, 3)):
        change.suite("raw.orders", at_most("amount", limit))
        assert run_step(change, "Preview", summary, BRANCH="pr-1", **secrets) == status
    assert "amount" in summary.read_text()
    assert len(production.project.releases()) == 1
