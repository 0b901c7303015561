"""The commands that trace a fault and repair it: lineage, diagnose, impact and repair."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

import click

from headwater.cli.common import (
    HELD_OR_WAITING,
    DayRange,
    branch_option,
    date_options,
    json_option,
    open_project,
    working,
)
from headwater.cli.output import print_json, print_lines, show

if TYPE_CHECKING:
    from headwater.plan.tasks import PlannedTable

release_option = click.option("--release", type=int, metavar="N", help="As of this release, not the latest.")


@click.command()
@click.argument("target", metavar="TABLE[.COLUMN]")
@click.argument("files", nargs=-1, metavar="| import FILE...")
@click.option("--down/--up", help="What is made from it, or what it is made from. The default is up.")
@click.option("--date", "day", metavar="D", help="As this day was built, not the latest.")
@release_option
@branch_option
@click.option("--depth", type=click.IntRange(min=1), metavar="N", help="Go no more than this many steps.")
@click.option(
    "--all", "everything", is_flag=True, help="Also follow join keys, filters and groupings upstream."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "mermaid", "json"]),
    default="tree",
    help="A tree, unless told.",
)
@json_option
def lineage(
    target: str,
    files: tuple[str, ...],
    down: bool,
    day: str | None,
    release: int | None,
    branch: str | None,
    depth: int | None,
    everything: bool,
    form: str,
    as_json: bool,
) -> None:
    """Show where a table or column comes from, or where it goes.

    `lineage import` takes other producers' OpenLineage events, from JSON files or folders of them.
    """
    from headwater.cli.trees import lineage_document, mermaid_lines, tree_lines

    if (target == "import") != bool(files):
        raise click.UsageError("Give one TABLE[.COLUMN], or `import` and some files.")
    if files:
        imported = open_project().import_events(files)
        show(imported, [f"Events imported: {imported.new:,}. Already known: {imported.repeated:,}."], as_json)
        return
    found = open_project().lineage(target, day, down=down, release=release, branch=branch, depth=depth)
    if as_json or form == "json":
        print_json(lineage_document(found))
    else:
        print_lines((tree_lines if form == "tree" else mermaid_lines)(found, everything=everything))


@click.command()
@click.argument("target", metavar="TABLE[.COLUMN]")
@click.option("--date", "day", metavar="D", required=True, help="The day that is held, or looks wrong.")
@click.option("--days", type=int, metavar="N", help="How far back to look. The default is 56.")
@release_option
@json_option
def diagnose(target: str, day: str, days: int | None, release: int | None, as_json: bool) -> None:
    """Find where a wrong number, or a held day's fault, began."""
    from headwater.cli.diagnose_report import diagnosis_lines

    found = open_project().diagnose(target, day, release=release, days=days)
    show(found, diagnosis_lines(found), as_json)


@click.command()
@click.argument("target", metavar="TABLE[.COLUMN]")
@date_options
@release_option
@json_option
def impact(target: str, days: DayRange, release: int | None, as_json: bool) -> None:
    """List the tables, days, releases, exposures and owners that a fault reached."""
    from headwater.cli.impact_report import impact_lines

    found = open_project().impact(target, *days, release=release)
    show(found, impact_lines(found), as_json)


@click.command()
@click.argument("table")
@date_options
@click.option("--dry-run", is_flag=True, help="Show the plan, and stop.")
@click.option("--force", is_flag=True, help="Rebuild even if its files and code are the same.")
@click.option("--refetch", is_flag=True, help="Ask the source again, in place of using the kept deliveries.")
@json_option
def repair(table: str, days: DayRange, dry_run: bool, force: bool, refetch: bool, as_json: bool) -> None:
    """Rebuild what a fault reached, from corrected files or code, as one release."""
    from headwater.cli.repair_report import plan_lines
    from headwater.cli.reports import run_document, run_lines

    project = open_project()
    start, out = time.monotonic(), sys.stderr if as_json else sys.stdout

    def show_plan(plan: tuple[PlannedTable, ...]) -> None:
        click.echo("\n".join(plan_lines(table, plan)), out)

    with working(project):
        done = project.repair(table, *days, dry_run=dry_run, force=force, refetch=refetch, planned=show_plan)
    result = done.result
    if as_json:
        outcome = run_document(project, result) if result else {"release": None, "days": []}
        print_json({"plan": done.plan, **outcome, "changes": result.changes if result else ()})
    elif result:
        print_lines(["", *run_lines(project, result, time.monotonic() - start)])
    if result:
        result.raise_for_hooks()
        if not result.settled:
            sys.exit(HELD_OR_WAITING)
