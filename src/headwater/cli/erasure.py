"""The commands that erase a person from the lake."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from headwater.cli.common import dry_run_option, has_terminal, json_option, open_project, working
from headwater.cli.output import print_json, table_lines
from headwater.cli.terminal import printable
from headwater.project.days import describe_days
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.phrases import count

if TYPE_CHECKING:
    from headwater.maintenance.erasure.forget import Forgotten
    from headwater.maintenance.erasure.plan import ErasurePlan, FilePlan

_FILES_LISTED = 10


@click.command()
@click.argument("source")
@click.option(
    "--where", required=True, metavar="SQL", help="Whose records, as \"email = 'ann@example.org'\"."
)
@click.option("--reason", default="", help="Why, such as a ticket's number. It goes on the record.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option(
    "--accept-loss", is_flag=True, help="Empty what today's code cannot build again, rather than stop."
)
@dry_run_option
@json_option
def forget(
    source: str, where: str, reason: str, yes: bool, accept_loss: bool, dry_run: bool, as_json: bool
) -> None:
    """Erase a person's records from the whole lake, for good.

    They go from SOURCE's kept files, from every table made of them, in every kept release, and from later deliveries.
    """

    project, asked = open_project(), []
    with ExitStack() as progress:

        def confirm(plan: ErasurePlan) -> bool:
            progress.close()
            asked.append(plan)
            _echo(_plan_lines(plan), err=as_json)
            if not yes and not has_terminal():
                raise UsageError("Nothing was erased, because there is no terminal to ask on. Give --yes.")
            if not yes and not click.confirm("This cannot be undone. Erase?", err=True):
                raise HeadwaterError("Nothing was erased.")
            progress.enter_context(working(project))
            return True

        progress.enter_context(working(project))
        result = project.forget(
            source, where, reason=reason, dry_run=dry_run, accept_loss=accept_loss, confirm=confirm
        )
    if as_json:
        print_json(result)
    else:
        for each in (*result.former, result):
            _echo([*(() if asked else _plan_lines(each.plan)), *_result_lines(each)])


@click.command()
@json_option
def erasures(as_json: bool) -> None:
    """List past erasures, oldest first."""

    found = open_project().erasures()
    rows = [
        (
            e.number,
            f"{e.at:%Y-%m-%d %H:%M}",
            e.source,
            e.condition,
            e.records,
            e.user,
            e.reason,
            "done" if e.finished else "cut short: run it again",
        )
        for e in found
    ]
    if as_json:
        print_json({"erasures": found})
    else:
        names = ("erasure", "at (UTC)", "source", "where", "records", "by", "reason", "state")
        _echo(table_lines(names, rows) if rows else ["Nobody has been forgotten."])


def _plan_lines(plan: ErasurePlan) -> Iterator[str]:
    from headwater.maintenance.erasure.plan import describe_releases

    found = f"{count(plan.records, 'record')} in {count(len(plan.files), 'kept file')}"
    yield f"{plan.source} where {plan.condition}: {found if plan.files else 'no kept record matches'}."
    yield from _some(f"  {file.file}: {_fate(file)}" for file in plan.files)
    if plan.by_key and plan.records:
        yield f"Every record with the same {', '.join(plan.by_key)} is among them, since the source is merged by it."
    if plan.tables:
        yield f"Tables, in {describe_releases(plan.releases)}:" if plan.releases else "Tables of held days:"
    for table in plan.tables:
        days = describe_days(table.days)
        days = f" ({count(len(table.days), 'day') if len(days) > 50 else days})" if days else ""
        other = f"; {table.other_code:,} built by other code will get today's" if table.other_code else ""
        yield f"  {table.action:<7} {table.table}: {count(table.versions, 'version')}{days}{other}"
    if plan.held_days:
        yield f"Held days, which stay held: {describe_days(plan.held_days)}."
    for name in plan.shared_with:
        yield f"{name} reads the same files, and keeps its own copy. If the person is in it, forget them there too."
    for loss in plan.losses:
        yield f"Needs --accept-loss: in {describe_releases(loss.releases)}, {loss.what}."
    if plan.unfinished_runs:
        yield f"The staged work of {count(plan.unfinished_runs, 'unfinished run')} is discarded."
    for name in plan.branches if plan.has_work else ():
        yield f"The branch {name} is dropped. `headwater preview` builds it again."
    for number in plan.resumes:
        yield f"Erasure {number} was cut short, and will be finished."
    if plan.keeps_out_by:
        yield f"Later deliveries will lose every record with the same {', or the same '.join(plan.keeps_out_by)}."
    if plan.has_work and plan.deleted:
        yield f"{plan.deleted[0]} has copies of tables, and is deleted. dbt makes it again."


def _fate(file: FilePlan) -> str:
    if file.unreadable:
        return "cannot be read and may hold the person, so its kept copy is dropped"
    return count(file.records, "record") + (f", {file.loose:,} of them malformed" if file.loose else "")


def _result_lines(result: Forgotten) -> Iterator[str]:
    if result.erasure is None:
        yield "Nothing was changed." if result.plan.has_work else "There is nothing to erase."
        return
    release = f", published as release {result.erasure.release}" if result.erasure.release else ""
    yield f"Erasure {result.erasure.number} is done{release}."
    yield from (f"Accepted: {loss.what}." for loss in result.plan.losses)
    if landing := [file.file for file in result.plan.files if file.still_there]:
        yield "These still hold the records. Headwater will not load them again, but they are yours to erase:"
        yield from _some(f"  {name}" for name in landing)
    yield from (f"Not erased: {place}." for place in result.elsewhere)


def _some(lines: Iterable[str]) -> list[str]:
    found = list(lines)
    more = len(found) - _FILES_LISTED
    return [*found[:_FILES_LISTED], f"  and {more:,} more, which --json lists"] if more > 1 else found


def _echo(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines with their own line breaks spelt out, so that a file's name cannot pass for a line of the plan."""
    click.echo("\n".join(printable(line).replace("\n", "\\n") for line in lines), err=err)


COMMANDS = (forget, erasures)
