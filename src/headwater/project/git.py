"""What git says of a project's folder."""

import subprocess
from pathlib import Path


def branch_of(root: Path) -> str:
    """Return the name of the git branch that is checked out, or "" if there is none."""
    return _ask(root, "symbolic-ref", "--quiet", "--short", "HEAD")


def _ask(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.strip()
