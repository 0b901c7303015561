"""Copies of a project, which stand for different machines."""

import shutil
from itertools import count

from headwater.api import Project

_numbers = count()


def worker(root, *, landing=False, steps=None):
    left_out = (".headwater", "_headwater_sources.yml", *(() if landing else ("landing",)))
    copy = root.with_name(f"worker{next(_numbers)}")
    shutil.copytree(root, copy, ignore=shutil.ignore_patterns(*left_out))
    return Project(copy, progress=None if steps is None else steps.append)


def run_in_stages(root, pipeline, *days):
    """As Airflow's tasks would, each on a new worker. Returns the result, and all that was built."""
    run_id, steps = None, []
    for stage in ("ingest", "spark", "dbt"):
        project = worker(root, landing=stage == "ingest", steps=steps)
        run_id = project.stage(pipeline, stage, *days, resume=run_id).run_id
    return worker(root, steps=steps).run(pipeline, *days, resume=run_id), steps
