"""Releases record the git commit of the code that built them."""

import json
import subprocess

from headwater.project.git import GitState, state_of


def git(root, *arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout.strip()


def test_a_release_has_its_commit_and_says_if_files_differed(shop):
    shop.source()
    for n in (1, 2):
        shop.deliver(n, (n, 10))
    git(shop.root, "init")
    git(shop.root, "add", ".")
    git(shop.root, "commit", "-m", "Start")
    commit = git(shop.root, "rev-parse", "HEAD")
    shop.run(1)
    shop.write("notes.md", "new")
    shop.run(2)
    listed = json.loads(shop.cli("releases", "--json").stdout)["releases"]
    assert [(each["git_commit"], each["uncommitted"]) for each in listed] == [(commit, True), (commit, False)]
    assert f"{commit[:8]}-dirty" in shop.cli("releases").stdout


def test_there_is_none_outside_a_repository_before_a_commit_or_without_git(tmp_path, monkeypatch):
    assert state_of(tmp_path) == GitState()
    git(tmp_path, "init")
    assert state_of(tmp_path) == GitState()
    git(tmp_path, "commit", "--allow-empty", "-m", "Start")
    (tmp_path / "project").mkdir()
    (tmp_path / "elsewhere").touch()
    assert state_of(tmp_path / "project") == GitState(git(tmp_path, "rev-parse", "HEAD"))
    monkeypatch.setenv("PATH", "")
    assert state_of(tmp_path) == GitState()
