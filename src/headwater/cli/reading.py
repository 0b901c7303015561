"""The commands that read the lake."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from headwater.cli.common import branch_option, json_option, open_project
from headwater.cli.output import print_json, print_table
from headwater.cli.previewing import format_option, print_report
from headwater.cli.terminal import printable
from headwater.project.phrases import count

if TYPE_CHECKING:
    from headwater.api.rows import Rows

_exact_option = click.option(
    "--exact",
    is_flag=True,
    help="In a saved CSV, do not guard text that a spreadsheet would run as a formula.",
)


@click.command()
@click.argument("query")
@click.option("--as-of", metavar="RELEASE", help="Read the lake as of a release's number or tag, or a time.")
@click.option("--held", metavar="D", help="Read the lake as this held day would leave it.")
@branch_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", "parquet"]),
    help="By default a table, or what the suffix of --out says.",
)
@click.option("--out", metavar="FILE", help="Save the result in this file.")
@_exact_option
@json_option
def sql(
    query: str,
    as_of: str | None,
    held: str | None,
    branch: str | None,
    form: str | None,
    out: str | None,
    exact: bool,
    as_json: bool,
) -> None:
    """Query the lake, in DuckDB's SQL. A QUERY of - is read from standard input.

    One table can be read at another release, as in: from marts.revenue at (version => 12)
    """
    rows = open_project().query(
        sys.stdin.read() if query == "-" else query, as_of=as_of, held=held, branch=branch
    )
    if out is not None:
        saved = _save(rows, out, form, exact=exact)
        if as_json:
            print_json(saved)
        return
    form = "json" if as_json else form or "table"
    if form == "parquet" and sys.stdout.isatty():
        raise click.UsageError("Parquet is not for a terminal. Give --out FILE.")
    try:
        if form == "table":
            with rows.cursor() as cursor:
                print_table(cursor)
        else:
            rows.write_to(sys.stdout.buffer, form)
    except BrokenPipeError:
        # The reader has all that it wants. What is still buffered must go somewhere when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        raise click.ClickException(f"Cannot write the result: {error.strerror}.") from None


@click.command()
@click.argument("table", metavar="[TABLE]")
@click.argument("a", required=False)
@click.argument("b", required=False)
@branch_option
@click.option(
    "--key", metavar="COLUMN", multiple=True, help="Match rows by this column. Repeat it for several."
)
@click.option("--out", metavar="FILE", help="Save all rows that differ, as .csv, .json or .parquet.")
@_exact_option
@format_option
@json_option
def diff(
    table: str,
    a: str | None,
    b: str | None,
    branch: str | None,
    key: tuple[str, ...],
    out: str | None,
    exact: bool,
    form: str,
    as_json: bool,
) -> None:
    """Show how a table, or with no TABLE every table, changed from release A to release B.

    Each is a number, a tag or a time. B is the latest if left out. With --branch, B is that branch, and A is
    the release under it if left out.
    """
    from headwater.cli.diffs import diff_document, diff_lines

    project, form = open_project(), "json" if as_json else form
    if b is None and project._names_a_release(table):  # so the arguments are A and B
        if branch or key or out or exact:
            raise click.UsageError("--branch, --key, --out and --exact need a TABLE, as in marts.revenue.")
        print_report(project.diff_releases(table, a or "latest"), form)
        return
    if form == "markdown":
        raise click.UsageError("Markdown is for whole releases, so leave out the TABLE.")
    found = project.diff(table, a, b or "latest", branch=branch, key=key)
    if out is not None:
        _save(found.rows, out, None, exact=exact)
    if form == "json":
        print_json(diff_document(found))
    else:
        click.echo(printable("\n".join(diff_lines(found))))


def _save(rows: Rows, out: str, form: str | None, *, exact: bool) -> dict[str, object]:
    """Save the rows and say so. Returns the same facts for --json."""
    from headwater.api.rows import guard_notice

    written = rows._save(out, form, exact=exact)
    click.echo(f"Wrote {count(written.rows, 'row')} to {printable(out)}.", err=True)
    if written.guarded:
        click.echo(f"{guard_notice(written)} To keep them as they are, give --exact.", err=True)
    return {"file": out, "rows": written.rows} | ({"guarded": written.guarded} if written.guarded else {})


COMMANDS = (sql, diff)
