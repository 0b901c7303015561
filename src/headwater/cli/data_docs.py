"""The command that builds GX's Data Docs."""

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import show


@click.command("data-docs")
@click.option("--out", metavar="DIR", help="Where to write the site, if not in .headwater/data_docs.")
@click.option("--from", "first", metavar="DAY", help="Leave out the results of earlier days.")
@click.option("--to", "last", metavar="DAY", help="Leave out the results of later days.")
@json_option
def data_docs(out: str | None, first: str | None, last: str | None, as_json: bool) -> None:
    """Build GX's Data Docs from the suites and their stored results."""
    project = open_project()
    with working(project):
        index = project.data_docs(out, first=first, last=last)
    show({"index": index}, [f"Open {index}"], as_json)
