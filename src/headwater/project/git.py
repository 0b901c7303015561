"""What git says of a project's folder."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

_PATIENCE = 10  # seconds


@dataclass(frozen=True)
class GitState:
    """The commit that is checked out, if any, and whether the project's files differ from it."""

    commit: str | None = None
    uncommitted: bool = False


def state_of(root: Path) -> GitState:
    """Return the state of a project's folder. Changes elsewhere in its repository, and ignored files, do not count."""
    lines = _ask(
        root, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-unormal", "--", "."
    ).splitlines()
    commit = next((line.split()[-1] for line in lines if line.startswith("# branch.oid ")), "")
    if not commit.isalnum():  # before the first commit, git says "(initial)"
        return GitState()
    return GitState(commit, any(not line.startswith("#") for line in lines))


def branch_of(root: Path) -> str:
    """Return the name of the git branch that is checked out, or "" if there is none."""
    return _ask(root, "symbolic-ref", "--quiet", "--short", "HEAD")


def _ask(root: Path, *arguments: str) -> str:
    """Return git's answer, or "" if it has none. It takes no lock, and starts no file monitor."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command, cwd=root, capture_output=True, errors="replace", check=True, timeout=_PATIENCE
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.strip()
