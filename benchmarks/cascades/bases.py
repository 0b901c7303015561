"""A pipeline's good history, kept as it stood after each day.

A case starts from a copy of one of those days, and is compared with a later one.
"""

import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from random import Random

import headwater
from benchmarks.cascades.pipelines import Pipeline

DAY = timedelta(1)
# Faults start on one of this many days, and are seen at most so many days after they start.
START_DAYS, LONGEST_DELAY = 8, 12
# The days before those are backfilled in one run, but for these, so that whole tables have earlier versions.
DAILY_RUNS_BEFORE = 4
# An approved day may be held again, by a later stage or for a day whose window reads it.
APPROVALS = 4
DATABASE = ".headwater/catalog.db"


class Unusable(Exception):
    """What was drawn does not make a case."""


@dataclass(frozen=True)
class Base:
    folder: Path
    pipeline: Pipeline
    first_start: date
    # Held with no fault planted, as after a storm, and approved.
    unusual_days: list = field(default_factory=list)

    def after(self, day):
        return self.folder / str(day)

    def deliveries(self, feed="*"):
        """Every good file, by date, with its path in a project."""
        files = self.folder.glob(f"landing/*/{feed}/*.csv")
        return sorted((date.fromisoformat(file.stem[-10:]), file.relative_to(self.folder)) for file in files)

    def deliver(self, root, first, last):
        for day, path in self.deliveries():
            if first <= day <= last:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                os.link(self.folder / path, root / path)


def build(folder, write, variant, seed):
    rng, root = Random(seed), folder / "project"
    pipeline = write(root, rng, variant)
    (root / "landing").rename(folder / "landing")
    base = Base(folder, pipeline, pipeline.first_day + rng.randint(21, 34) * DAY)
    for feed in pipeline.feeds:
        for day, path in base.deliveries(feed.name):
            if day < pipeline.first_day and not feed.snapshot:
                (folder / path).unlink()

    first, last = pipeline.first_day, base.first_start - (DAILY_RUNS_BEFORE + 1) * DAY
    base.deliver(root, date.min, first - DAY)
    while last < base.first_start + (START_DAYS + LONGEST_DELAY) * DAY:
        base.deliver(root, first, last)
        base.unusual_days.extend(run(root, pipeline.name, first, last, approve=True))
        copy(root, base.after(last))
        first = last = last + DAY
    return base


def run(root, pipeline, first, last, approve):
    """Returns the days that the gates held."""
    project = headwater.open(root)
    held = still_held = _held(project.run(pipeline, first, last))
    for _ in range(APPROVALS):
        if not (approve and still_held):
            return held
        for day in still_held:
            project.waive(pipeline, day, reason="Looks fine", user="on-call")
        still_held = _held(project.run_approved(pipeline, still_held[0], still_held[-1]))
    raise Unusable(f"{still_held} could not be approved")


def _held(result):
    return sorted(outcome.day for outcome in result.days if outcome.status == "held")


def copy(root, target):
    """The lake's files and the deliveries are never rewritten, so they are linked."""

    def copy_file(source, destination):
        shared = Path(source).relative_to(root).as_posix().startswith(("landing/", ".headwater/lake/"))
        (os.link if shared else shutil.copy2)(source, destination)

    skipped = shutil.ignore_patterns("__pycache__", "catalog.db*")
    shutil.copytree(root, target, copy_function=copy_file, ignore=skipped)
    with closing(sqlite3.connect(root / DATABASE)) as old, closing(sqlite3.connect(target / DATABASE)) as new:
        old.backup(new)
