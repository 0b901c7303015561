"""Projects of many daily models, against plain dbt and SQLMesh."""

from datetime import timedelta
from statistics import median

from benchmarks.models.projects import FIRST, chains, wide_joins
from benchmarks.models.tools import Headwater, PlainDbt, SqlMesh, check_same_rows
from benchmarks.timing import COLD, ROUNDS, report, timed, warm_server

BACKFILL = 30
PEERS = {"plain dbt": PlainDbt, "SQLMesh": SqlMesh}


def main(folder):
    for make in (chains, wide_joins):
        print(f" {make.__doc__.splitlines()[0]}")
        compare(folder / make.__name__, make())


def compare(folder, project):
    """Each tool reads the project, untimed. Then they take turns at a backfill, and at each of the next days."""
    days = [FIRST + timedelta(n) for n in range(BACKFILL + ROUNDS)]
    spans = {
        f"{BACKFILL} days": [(days[0], days[BACKFILL - 1])],
        "A later day": [(day, day) for day in days[BACKFILL:]],
    }
    with warm_server() as warm:
        tools = {name: peer(folder / peer.__name__, project) for name, peer in PEERS.items()}
        tools["Headwater, warm"] = Headwater(folder / "warm", project, warm)
        tools["Headwater, cold"] = Headwater(folder / "cold", project, COLD)
        for tool in tools.values():
            tool.write(days)
        for label, turns in spans.items():
            rounds = [{name: timed(tool.run, *span) for name, tool in tools.items()} for span in turns]
            seconds = {name: [one[name] for one in rounds] for name in tools}
            quicker = min((seconds[name] for name in PEERS), key=median)
            for name, times in seconds.items():
                report(f"{label}, {name}", times, None if name in PEERS else quicker)
    check_same_rows(project, tools.values())
