"""The engine that a job gets, and what to say when it is Apache Spark and there is no Java."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SAIL, SPARK = "Sail", "Apache Spark"


@dataclass(frozen=True)
class JobEngine:
    """The engine that a job will run on, and why."""

    table: str
    engine: str | None  # None if only a run can tell
    why: str
    # An operation on which Sail, given the plan as it was written, could have differed from Spark.
    at_risk: str | None = None


def has_java() -> bool:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    return java is not None and _starts(java)


def how_to_get_java() -> str:
    """Return advice on installing Java on this operating system."""
    if sys.platform == "darwin":
        command = "brew install --cask temurin@21"
    elif shutil.which("dnf"):
        command = "sudo dnf install java-21-openjdk-headless"
    elif Path("/etc/lsb-release").exists():  # Ubuntu, whose default may be Java 11
        command = "sudo apt-get install openjdk-21-jre-headless"
    else:
        command = "sudo apt-get install default-jre-headless"
    return f"Apache Spark needs Java 17 or 21: {command}"


@cache
def _starts(java: str) -> bool:
    """Return whether a `java` command works. macOS has one even where no Java is installed."""
    return subprocess.run([java, "-version"], capture_output=True, check=False).returncode == 0
