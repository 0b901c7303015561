"""The script of `headwater demo`, which runs the example in a project that is made anew each time."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from headwater.api.project import Project
from headwater.api.template import deliver_example, write_project
from headwater.project.settings import find_root, isolated

_KILOMETRES_PER_MILE = 1.609344
_BAD_DAYS = ("2013-02-16", "2013-02-17")
_RANGE = f"--from {_BAD_DAYS[0]} --to {_BAD_DAYS[-1]}"
_LOOK = (
    'sql "select origin, dest, flights, scheduled_miles / flights as miles_each '
    "from marts.route_performance where dest = 'LAX' order by 1\""
)


@dataclass(frozen=True)
class Scene:
    """One step of the demo: something `happens` to the files, and then the commands are run."""

    title: str
    commands: tuple[str, ...]
    happens: Callable[[Path], object] = lambda root: None


def _delivery(root: Path, day: str) -> Path:
    return root / f"landing/flights/flights/flights_{day}.csv"


def _cut_short(root: Path) -> None:
    file = _delivery(root, "2013-02-15")
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(lines[: len(lines) // 2]))


def _send_kilometres(root: Path) -> None:
    deliver_example(root)
    for file in (_delivery(root, day) for day in _BAD_DAYS):
        header, *records = (line.split(",") for line in file.read_text(encoding="utf-8").splitlines())
        distance, origin = header.index("distance"), header.index("origin")
        for record in records:
            if record[origin] == "JFK":
                record[distance] = str(round(int(record[distance]) * _KILOMETRES_PER_MILE))
        file.write_text("".join(",".join(line) + "\n" for line in (header, *records)), encoding="utf-8")


SCENES = (
    Scene(
        "Six weeks of New York's flights are published.", ("run flights --from 2013-01-01 --to 2013-02-14",)
    ),
    Scene(
        "A file arrives cut short. Its day is held, and no reader sees it.",
        ("run flights --date 2013-02-15",),
        _cut_short,
    ),
    Scene(
        "The file is sent again. Then one airport starts to send kilometres for miles.",
        (f"run flights --from 2013-02-15 --to {_BAD_DAYS[-1]}",),
        _send_kilometres,
    ),
    Scene(
        "Someone approves those days by mistake, and the fault reaches a mart. JFK to LAX is 2,475 miles.",
        (f'approve flights {_RANGE} --reason "Probably the holiday schedule"', _LOOK),
    ),
    Scene(
        "Where did the wrong number come from?",
        (f"diagnose marts.route_performance.scheduled_miles --date {_BAD_DAYS[-1]}",),
    ),
    Scene("What else did it reach?", (f"impact raw.flights.distance {_RANGE}",)),
    Scene("The corrected files arrive.", (f"repair raw.flights {_RANGE}", _LOOK), deliver_example),
)


def fresh_demo(start: Path) -> Project:
    """Write the example to .headwater/demo, in place of any earlier one, and open it with a lake of its own."""
    folder = (find_root(start) or start) / ".headwater" / "demo"
    if folder.exists():
        shutil.rmtree(folder)
    write_project(folder, example=True)
    project = Project(folder)
    project.settings = isolated(project.settings)
    return project


def tour(project: Project) -> str:
    """Return the closing text, which suggests commands to try."""
    programs = Path(sys.executable).parent
    on_path = shutil.which("headwater") == str(programs / "headwater")
    lines = [] if on_path else [f". {shlex.quote(os.path.relpath(programs / 'activate'))}"]
    lines += [
        f"cd {shlex.quote(os.path.relpath(project.settings.root))}",
        'headwater sql "select origin, wind_speed, _reason, _file, _record from quarantine.raw_weather"',
        "headwater run flights --from 2013-01-01 --to 2013-12-31",
        "headwater lineage marts.route_performance.scheduled_miles",
        'headwater crawl && headwater search "on time by airline"',
        "cd dbt_project && dbt build",
    ]
    return (
        "\nLook around:\n"
        + "\n".join(f"  {line}" for line in lines)
        + "\nOr start your own: headwater init DIR"
    )
