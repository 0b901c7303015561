"""The commands that preview a change on a branch, and promote it."""

import time

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import show, table_lines


@click.command()
@click.argument("name")
@click.option("--approve", metavar="REASON", help="Waive the errors that the preview showed, on the record.")
@json_option
def promote(name: str, approve: str | None, as_json: bool) -> None:
    """Publish a branch as one release."""
    from headwater.execute.after_release import describe_failures
    from headwater.project.errors import HeadwaterError
    from headwater.project.phrases import count

    project, start = open_project(), time.monotonic()
    with working(project):
        done = project.promote(name, approve=approve)
    if release := done.release:
        lines = [
            f"Release {release.number} promotes {name}, in {time.monotonic() - start:.1f} s",
            f"  {count(len(release.tables), 'table')}, over {count(len(release.days), 'day')}",
            *(["  it first built and checked the days that the branch lacked"] if done.caught_up else []),
            f"To undo it: headwater rollback {release.number - 1}",
        ]
    else:
        lines = [f"Production already has all that {name} builds. The branch is dropped."]
    show(done, lines, as_json)
    if done.failed_hooks:
        raise HeadwaterError(describe_failures(done.failed_hooks))


@click.command()
@click.option("--drop", metavar="NAME", help="Drop this branch. `maintain` then deletes its files.")
@json_option
def branches(drop: str | None, as_json: bool) -> None:
    """List the branches that `preview` has built, or drop one."""
    from headwater.project.days import describe_days

    project = open_project()
    if drop:
        show(project.drop_branch(drop), [f"Dropped the branch {drop}."], as_json)
        return
    found = project.branches()
    rows = [
        (
            f"{b.name} (private)" if b.is_private else b.name,
            b.base,
            len(b.tables),
            describe_days(b.days) or "all",
            b.errors,
            b.user,
            f"{b.built_at:%F %R} UTC",
        )
        for b in found
    ]
    heading = ("branch", "over release", "tables", "days", "errors", "by", "built")
    show({"branches": found}, table_lines(heading, rows) if rows else ["There are no branches."], as_json)
