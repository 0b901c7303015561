"""A planted case, and the file that lists a folder's cases."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

FILE = "cases.json"


@dataclass(frozen=True)
class Truth:
    """Any of `columns` is right. None stands for which rows there are."""

    table: str
    columns: list
    since: date
    kind: str


@dataclass(frozen=True)
class Case:
    root: str
    pipeline: str
    symptom: str
    day: date
    held: bool
    fault: str
    # On the fault's "first day", on a "later day" or "after it ended".
    seen: str | None
    story: str
    harmless: str | None
    # A control has none.
    truth: Truth | None


def save(folder, cases):
    Path(folder, FILE).write_text(json.dumps([asdict(case) for case in cases], default=str, indent=1))


def load(folder):
    def revive(fields):
        kind, day = (Truth, "since") if "since" in fields else (Case, "day")
        return kind(**fields | {day: date.fromisoformat(fields[day])})

    return json.loads(Path(folder, FILE).read_text(), object_hook=revive)


def isolate():
    """Each case has a lake of its own, whatever lake or lineage server the shell names."""
    for name in list(os.environ):
        if name.startswith(("HEADWATER_LAKE", "HEADWATER_DATABASE", "OPENLINEAGE")):
            del os.environ[name]
