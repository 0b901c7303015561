"""The example, in a project of its own that is made anew each time."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from headwater.api.project import Project
from headwater.api.template import write_project
from headwater.project.settings import find_root, isolated

PIPELINE = "flights"
DAYS = ("2013-01-01", "2013-02-14")
QUERY = """
    select _day as day, sum(flights) as flights, sum(cancelled) as cancelled, max(max_wind_kph) as max_wind_kph
    from marts.airport_daily where _day between '2013-02-06' and '2013-02-12' group by all order by 1
"""


def fresh_demo(start: Path) -> Project:
    folder = (find_root(start) or start) / ".headwater" / "demo"
    if folder.exists():
        shutil.rmtree(folder)
    write_project(folder, example=True)
    project = Project(folder)
    project.settings = isolated(project.settings)
    return project


def tour(project: Project) -> str:
    programs = Path(sys.executable).parent
    on_path = shutil.which("headwater") == str(programs / "headwater")
    lines = [] if on_path else [f". {shlex.quote(os.path.relpath(programs / 'activate'))}"]
    lines += [
        f"cd {shlex.quote(os.path.relpath(project.settings.root))}",
        'headwater sql "select origin, wind_speed, _reason, _file, _record from quarantine.raw_weather"',
        "headwater run flights --from 2013-01-01 --to 2013-12-31",
        "headwater status",
        "cd dbt_project && dbt build",
    ]
    return (
        "\nLook around:\n"
        + "\n".join(f"  {line}" for line in lines)
        + "\nOr start your own: headwater init DIR"
    )
