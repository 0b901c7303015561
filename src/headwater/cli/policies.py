"""The command that tries out access policies."""

from datetime import datetime
from zoneinfo import ZoneInfo

import click

from headwater.cli.common import json_option, open_project
from headwater.cli.output import show, table_lines


@click.command()
@click.argument("tables", default="*")
@click.option("--user", default="", metavar="LOGIN", help="Their name in Airflow.")
@click.option("--role", "roles", multiple=True, help="A role that they have in Airflow. It can be repeated.")
@click.option(
    "--at",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"]),
    metavar="TIME",
    help="In the project's time zone. Now, if it is not given.",
)
@json_option
def access(tables: str, user: str, roles: tuple[str, ...], at: datetime | None, as_json: bool) -> None:
    """Show what access.yml lets someone see on the pages."""
    project = open_project()
    moment = at and at.replace(tzinfo=ZoneInfo(project.settings.timezone))
    found = project.access(user, roles, tables=tables, at=moment)
    rows = [(s.table, s.access, ", ".join(s.masked), s.rows or "", ", ".join(s.policies)) for s in found]
    lines = table_lines(("table", "access", "masked", "rows", "policies"), rows)
    show({"tables": found}, lines if found else ["No published table matches."], as_json)
