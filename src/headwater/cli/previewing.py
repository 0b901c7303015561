"""The command that builds a change on a branch, and reports what it does."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from headwater.cli.common import (
    HELD_OR_WAITING,
    dry_run_option,
    has_terminal,
    json_option,
    open_project,
    working,
)
from headwater.cli.output import print_json, print_lines, show
from headwater.project.errors import HeadwaterError

if TYPE_CHECKING:
    from headwater.api.previews.estimate import PreviewPlan
    from headwater.api.previews.records import ChangeReport

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="The form of the report. Markdown is for a pull request.",
)


@click.command()
@click.option("--branch", metavar="NAME", help="The branch to build. By default, the git branch's name.")
@click.option("--date", "day", metavar="D", help="Build only this day, for a quick look.")
@click.option("--from", "first", metavar="D", help="The first day of a quick look.")
@click.option("--to", "last", metavar="D", help="The last day of a quick look, included.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before a long build.")
@click.option("--show", "stored", is_flag=True, help="Report on the branch as it was last built.")
@dry_run_option
@format_option
@json_option
def preview(
    branch: str | None,
    day: str | None,
    first: str | None,
    last: str | None,
    yes: bool,
    stored: bool,
    dry_run: bool,
    form: str,
    as_json: bool,
) -> None:
    """Build the project's changes over production, unseen by readers, and say what they change.

    It exits with status 3 if the branch has errors.
    """
    from headwater.cli.preview_report import preview_plan_lines

    if bool(first) != bool(last) or (day and first):
        raise click.UsageError("Give --date D, or --from D and --to D, or none of them for all history.")
    if stored and (day or first or dry_run):
        raise click.UsageError("--show builds nothing, so it takes no dates and no --dry-run.")
    project, first, form = open_project(), day or first, "json" if as_json else form
    if dry_run:
        with working(project):
            plan = project.plan_preview(branch, first, last)
        show(plan, preview_plan_lines(plan), form == "json")
        return
    with ExitStack() as progress:

        def confirm(plan: PreviewPlan) -> None:
            if plan.is_long:
                progress.close()
                click.echo("\n".join(preview_plan_lines(plan)), err=True)
                if not yes and has_terminal() and not click.confirm("Build it?", default=True, err=True):
                    raise HeadwaterError("Nothing was built.")
                progress.enter_context(working(project))

        progress.enter_context(working(project))
        report = project.report(branch) if stored else project.preview(branch, first, last, planned=confirm)
    print_report(report, form)
    if report.errors:
        sys.exit(HELD_OR_WAITING)


def print_report(report: ChangeReport, form: str) -> None:
    from headwater.cli.preview_markdown import report_markdown
    from headwater.cli.preview_report import report_document, report_lines

    if form == "json":
        print_json(report_document(report))
    else:
        print_lines(report_markdown(report) if form == "markdown" else report_lines(report))
