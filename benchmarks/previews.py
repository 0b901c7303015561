"""Previewing and promoting an edit to one column, against SQLMesh, and over the example's year."""

import json
from dataclasses import replace
from datetime import timedelta

from benchmarks.models.projects import FIRST, chains
from benchmarks.models.tools import Headwater, SqlMesh, check_same_rows
from benchmarks.timing import COLD, ROUNDS, call, report, timed, warm_server


def main(folder):
    with warm_server() as warm:
        _against_sqlmesh(folder, warm)
        _example(folder / "example", warm)


def _against_sqlmesh(folder, warm):
    """The edit is at the head of a chain of ten models, all of which use the column."""
    project, days = chains(), [FIRST + timedelta(n) for n in range(30)]
    tools = {
        "SQLMesh": SqlMesh(folder / "sqlmesh", project),
        "Headwater, warm": Headwater(folder / "warm", project, warm),
        "Headwater, cold": Headwater(folder / "cold", project, COLD),
    }
    for tool in tools.values():
        tool.write(days)
        tool.run(days[0], days[-1])
    seconds, model = {name: [] for name in tools}, project.models["chain_0_0"]
    for n in range(ROUNDS):
        project.models["chain_0_0"] = replace(
            model, sql=model.sql.replace("amount + 1", f"amount + {100 + n}")
        )
        for name, tool in tools.items():
            tool.write_models()
            seconds[name].append(timed(tool.preview_and_promote, days[-1], "marts.chain_0_*", model.not_null))
    check_same_rows(project, tools.values())
    for name, times in seconds.items():
        report(f"100 models, 30 days: {name}", times, None if name == "SQLMesh" else seconds["SQLMesh"])


def _example(root, warm):
    def headwater(*arguments):
        return call("headwater", *arguments, cwd=root, env=warm, allowed=(0, 3))

    call("headwater", "init", root, "--example")
    headwater("run", "flights", "--from", "2013-01-01", "--to", "2013-12-31")
    job, column = root / "spark_jobs/flights.py", 'F.col("distance")'
    code, previews, promotions, printed = job.read_text(), [], [], []
    for n in range(ROUNDS):
        job.write_text(code.replace(column, f"({column} + {n + 1})"))
        previews.append(timed(lambda: printed.append(headwater("preview", "--branch", "edit", "--json"))))
        promotions.append(timed(headwater, "promote", "edit"))
    report("The example's year, warm: preview", previews)
    report("The example's year, warm: promote", promotions, previews)
    tables = json.loads(printed[-1])["tables"]
    print(f"  Rebuilt: {', '.join(table['name'] for table in tables if table['rebuilt'])}")
    print(f"  Kept their files: {', '.join(table['name'] for table in tables if not table['rebuilt'])}")
