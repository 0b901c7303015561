"""The commands that run days, and that show what became of them."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from headwater.cli.common import HELD_OR_WAITING, DayRange, date_options, json_option, open_project, working
from headwater.cli.output import print_json, print_lines, show

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.execute.results import RunResult
    from headwater.plan.tasks import Plan


@click.command()
@click.argument("pipeline")
@date_options
@click.option(
    "--select", "-s", multiple=True, metavar="SELECTOR", help="Build only these tables, in dbt's syntax."
)
@click.option("--exclude", multiple=True, metavar="SELECTOR", help="Leave these tables out.")
@click.option("--force", is_flag=True, help="Rebuild even if nothing changed.")
@click.option("--refetch", is_flag=True, help="Ask the sources again, in place of using the kept deliveries.")
@click.option("--dry-run", is_flag=True, help="Print what would be built, and why. Build nothing.")
@json_option
def run(
    pipeline: str,
    days: DayRange,
    select: tuple[str, ...],
    exclude: tuple[str, ...],
    force: bool,
    refetch: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Build days, gate every stage, and publish those that pass."""
    project = open_project()
    options: dict[str, Any] = {"force": force, "refetch": refetch}
    options |= {name: " ".join(given) for name, given in (("select", select), ("exclude", exclude)) if given}
    if dry_run:
        with working(project):
            plan = project.plan(pipeline, *days, **options)
        _show_plan(plan, as_json=as_json)
    else:
        report_run(project, lambda: project.run(pipeline, *days, **options), as_json=as_json)


def _show_plan(plan: Plan, *, as_json: bool) -> None:
    from headwater.cli.repair_report import plan_table

    lines = list(plan.by_reason())
    why = "no code or input has changed" if plan.days else "every day still waits for a delivery"
    text = plan_table(lines) if lines else [f"Nothing would be built: {why}."]
    if plan.promotes:
        text = [
            f"It would first promote the branch {plan.promotes}, which has this code for all history.",
            *text,
        ]
    show({"days": plan.days, "plan": lines, "promotes": plan.promotes}, text, as_json)


@click.command()
@click.argument("pipeline", required=False)
@click.option("--date", "day", metavar="D", help="Show only this day: its incident, or its warnings.")
@json_option
def status(pipeline: str | None, day: str | None, as_json: bool) -> None:
    """Show published, held and waiting days, and those that are out of date."""
    from headwater.cli.reports import status_document, status_lines

    project = open_project()
    found = project.status(pipeline, day)
    if as_json:
        print_json(status_document(project, found))
    else:
        click.echo("\n".join(status_lines(project, found)).rstrip())


@click.command()
@click.argument("model")
@click.option("--date", "day", metavar="D", help="The last day to train on. The default is the latest.")
@json_option
def retrain(model: str, day: str | None, as_json: bool) -> None:
    """Train a new version of a model now, which predicts the days after it."""
    project = open_project()
    report_run(project, lambda: project.retrain(model, day), as_json=as_json)


def report_run(project: Project, work: Callable[[], RunResult], *, as_json: bool) -> None:
    """Call `work` while showing progress, and print its result. Exit if a day is held or waiting."""
    from headwater.cli.reports import run_document, run_lines

    start = time.monotonic()
    with working(project):
        result = work()
    if as_json:
        print_json(run_document(project, result))
    else:
        print_lines(run_lines(project, result, time.monotonic() - start))
    result.raise_for_hooks()
    if not result.settled:
        sys.exit(HELD_OR_WAITING)
