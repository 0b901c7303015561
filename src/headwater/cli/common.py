"""What the commands share: options, errors and progress."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from headwater.cli.terminal import escaped_output, printable, unescaped
from headwater.project.errors import HeadwaterError, UsageError

if TYPE_CHECKING:
    from headwater.api import Project

DayRange = tuple[str, str]  # the first and the last, as typed
HELD_OR_WAITING = 3
_SECONDS_BETWEEN_LINES = 2

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
branch_option = click.option("--branch", metavar="NAME", help="Read this branch, which `preview` has built.")
as_of_option = click.option("--as-of", default="latest", metavar="RELEASE", help="A number, a tag or a time.")


class Commands(click.Group):
    """A group of commands that lists them in sections, and turns Headwater's errors into exit statuses."""

    def __init__(self, *, sections: Mapping[str, Sequence[click.Command]], **settings: Any) -> None:
        super().__init__(commands=list(chain.from_iterable(sections.values())), **settings)
        self.sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands under headings, each with its whole summary, which Click would cut to one line."""
        width = max(map(len, self.commands))
        for title, commands in self.sections.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<{width}}", c.get_short_help_str(200)) for c in commands])

    def main(self, *arguments: Any, **options: Any) -> Any:
        with escaped_output():
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HeadwaterError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


def date_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --date, --from and --to, which it receives as one argument, `days`."""

    @click.option("--date", "day", metavar="D", help="One day, as 2013-01-31.")
    @click.option("--from", "first", metavar="D", help="The first day of a range.")
    @click.option("--to", "last", metavar="D", help="The last day of a range, included.")
    @wraps(command)
    def with_days(day: str | None, first: str | None, last: str | None, **options: Any) -> None:
        if not ((day and not (first or last)) or (first and last and not day)):
            raise click.UsageError("Give --date D, or --from D and --to D.")
        command(days=(day or first, day or last), **options)

    return with_days


def target_name(table: str, column: str | None) -> str:
    """Return TABLE[.COLUMN], as it is typed on the command line."""
    return printable(f"{table}.{column}" if column else table)


def has_terminal() -> bool:
    """Return whether somebody can be asked a question."""
    return sys.stdin.isatty()


def open_project() -> Project:
    from headwater.api import Project

    chosen = click.get_current_context().obj
    return chosen if isinstance(chosen, Project) else Project(chosen)


@contextmanager
def working(project: Project) -> Iterator[None]:
    """Show progress, and keep whatever the user's code prints off standard output."""
    with redirect_stdout(sys.stderr):
        if not sys.stderr.isatty():
            project.progress = _line_printer()
            yield
            return
        from rich.console import Console
        from rich.text import Text

        with Console(file=unescaped(sys.stderr)).status("starting") as spinner:
            project.progress = lambda message: spinner.update(Text(printable(message)))
            yield


def _line_printer() -> Callable[[str], None]:
    """Return a progress callback for logs. It prints a line for each table, and then one every few seconds."""
    start = time.monotonic()
    shown: dict[str, float] = {}

    def show(message: str) -> None:
        subject, now = message.partition(",")[0], time.monotonic()
        if subject not in shown or now - shown[subject] >= _SECONDS_BETWEEN_LINES:
            shown[subject] = now
            click.echo(f"[{now - start:5.1f} s] {message}", err=True)

    return show
