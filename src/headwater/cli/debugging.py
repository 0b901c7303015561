"""The commands that trace a fault and repair it: lineage, diagnose, impact and repair."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from headwater.cli.common import (
    HELD_OR_WAITING,
    chosen_days,
    date_options,
    json_option,
    open_project,
    print_json,
    working,
)

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.plan.tasks import PlannedTable

release_option = click.option("--release", type=int, metavar="N", help="As of this release, not the latest.")


@click.command()
@click.argument("target", metavar="TABLE[.COLUMN]")
@click.argument("files", nargs=-1, metavar="| import FILE...")
@click.option("--down/--up", help="What is made from it, or what it is made from. The default is up.")
@click.option("--date", "day", metavar="D", help="As this day was built, not the latest.")
@release_option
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
        if as_json:
            print_json({"new": imported.new, "repeated": imported.repeated})
        else:
            click.echo(f"Events imported: {imported.new:,}. Already known: {imported.repeated:,}.")
        return
    found = open_project().lineage(target, day, down=down, release=release, depth=depth)
    if as_json or form == "json":
        print_json(lineage_document(found))
    else:
        _echo((tree_lines if form == "tree" else mermaid_lines)(found, everything=everything))


@click.command()
@click.argument("target", metavar="TABLE[.COLUMN]")
@click.option("--date", "day", metavar="D", required=True, help="The day that is held, or looks wrong.")
@click.option("--days", type=int, metavar="N", help="How far back to look. The default is 56.")
@release_option
@json_option
def diagnose(target: str, day: str, days: int | None, release: int | None, as_json: bool) -> None:
    """Find where a wrong number, or a held day's fault, began."""
    from headwater.cli.diagnose_report import diagnosis_lines
    from headwater.state import codec

    found = open_project().diagnose(target, day, release=release, days=days)
    if as_json:
        print_json(codec.plain(found))
    else:
        _echo(diagnosis_lines(found))


@click.command()
@click.argument("target", metavar="TABLE[.COLUMN]")
@date_options
@release_option
@json_option
def impact(
    target: str, day: str | None, first: str | None, last: str | None, release: int | None, as_json: bool
) -> None:
    """List the tables, days, releases, exposures and owners that a fault reached."""
    from headwater.cli.impact_report import impact_lines
    from headwater.state import codec

    found = open_project().impact(target, *chosen_days(day, first, last), release=release)
    if as_json:
        print_json(codec.plain(found))
    else:
        _echo(impact_lines(found))


@click.command()
@click.argument("table")
@date_options
@click.option("--dry-run", is_flag=True, help="Show the plan, and stop.")
@click.option("--force", is_flag=True, help="Rebuild even if its files and code are the same.")
@click.option("--refetch", is_flag=True, help="Ask the source again, in place of using the kept deliveries.")
@json_option
def repair(
    table: str,
    day: str | None,
    first: str | None,
    last: str | None,
    dry_run: bool,
    force: bool,
    refetch: bool,
    as_json: bool,
) -> None:
    """Rebuild what a fault reached, from corrected files or code, as one release."""
    days = chosen_days(day, first, last)
    if not report_repair(
        open_project(), table, days, dry_run=dry_run, force=force, refetch=refetch, as_json=as_json
    ):
        sys.exit(HELD_OR_WAITING)


def report_repair(
    project: Project,
    table: str,
    days: tuple[str, str],
    *,
    dry_run: bool = False,
    force: bool = False,
    refetch: bool = False,
    as_json: bool = False,
) -> bool:
    """Run a repair, print its plan and its result, and return whether no day is held or waiting."""
    from headwater.cli.repair_report import plan_lines
    from headwater.cli.reports import run_document, run_lines
    from headwater.state import codec

    start, out = time.monotonic(), sys.stderr if as_json else sys.stdout

    def show(plan: tuple[PlannedTable, ...]) -> None:
        click.echo("\n".join(plan_lines(table, plan)), out)

    with working(project):
        done = project.repair(table, *days, dry_run=dry_run, force=force, refetch=refetch, planned=show)
    result = done.result
    if as_json:
        outcome = run_document(project, result) if result else {"release": None, "days": []}
        changes = [codec.plain(change) for change in (result.changes if result else ())]
        print_json({"plan": [codec.plain(step) for step in done.plan], **outcome, "changes": changes})
    elif result:
        _echo(["", *run_lines(project, result, time.monotonic() - start)])
    if result:
        result.raise_for_hooks()
    return result is None or result.settled


def _echo(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines))
