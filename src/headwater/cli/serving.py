"""The commands that serve online feature values, show them and check them for skew."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from headwater.cli.common import json_option, open_project
from headwater.cli.output import print_json, print_lines, show, table_lines
from headwater.cli.terminal import printable

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.extensions.features.skew import Skew

_ADVICE = {
    "provisional": "it was served from pushed rows that no gate had seen. These do not count toward the tolerance",
    "behind": "a newer release was out, and the store did not have it yet",
    "late": "the value became known after it was asked for, so training sees more than serving did. "
    "Give the view a `known_at` that says when its rows are published",
    "repaired": "the row that was served has since been changed or removed",
    "rolled back": "the release that it was served from was rolled back",
    "redefined": "the view's times or TTL, or the feature's type, has changed since",
    "unexplained": "the release that it was served from gives another value, as a SQL view that reads the clock does",
}


def _share(context: click.Context, parameter: click.Parameter, value: str) -> float:
    from headwater.project.tables import parse_share

    try:
        return parse_share(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--log", default="0%", callback=_share, metavar="SHARE", help="Log this share of requests, as 1%."
)
@json_option
def serve(port: int, host: str, log: float, as_json: bool) -> None:
    """Take pushed rows and serve online values over HTTP.

    POST /sources/NAME takes JSON Lines, and POST /features gives values, which are kept fresh as rows come.
    Callers need the token in HEADWATER_TOKEN.
    """

    from headwater.serve.server import run

    run(
        open_project(),
        host,
        port,
        log,
        lambda url: show({"url": url}, [f"Serving at {url}. Ctrl-C stops it."], as_json),
    )


@click.command()
@click.argument("views", metavar="VIEW...", nargs=-1, required=True)
@click.option(
    "--key",
    "-k",
    "pairs",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="An entity's key, or a column that a training set's transforms need. Repeat it for several.",
)
@click.option("--at", metavar="TIME", help="The moment, if not now.")
@click.option("--gated", is_flag=True, help="Give a fresh view's released values, and no provisional ones.")
@json_option
def get(views: tuple[str, ...], pairs: tuple[str, ...], at: str | None, gated: bool, as_json: bool) -> None:
    """Show the online values of feature views, or of a training set after its transforms."""
    from headwater.access.samples import mask_row

    if not all("=" in pair for pair in pairs):
        raise click.UsageError("Write each key as --key COLUMN=VALUE.")
    project = open_project()
    with project.online(views) as reader:
        served = reader.get_many([dict(pair.split("=", 1) for pair in pairs)], at, gated=gated)
        masked = {name for name, origin in reader.origins.items() if _is_masked(project, *origin)}
    row = mask_row(served.rows[0], masked)
    if as_json:
        marks = {"provisional": served.provisional[0]} if served.provisional else {}
        print_json({"release": served.release, "features": row, **marks})
        return
    if any(served.provisional):
        lines = [
            (*pair, "provisional" if pair[0] in served.provisional[0] else "gated") for pair in row.items()
        ]
        print_lines(table_lines(["feature", "value", "state"], lines))
    else:
        print_lines(table_lines(["feature", "value"], list(row.items())))
    if all(value is None for value in served.rows[0].values()):
        when = "then" if at else "now. For past data, give --at"
        click.echo(f"Nothing holds: the key is unknown, or it has no value within its TTL {when}.", err=True)


@click.command()
@click.argument("views", metavar="[VIEW]...", nargs=-1)
@click.option("--since", metavar="TIME", help="Only what was served from this time on.")
@click.option(
    "--tolerance", default="0%", callback=_share, metavar="SHARE", help="As 0.5%, for each feature."
)
@json_option
def skew(views: tuple[str, ...], since: str | None, tolerance: float, as_json: bool) -> None:
    """Compare logged online values with what the offline join gives for the same moments.

    The exit status is 1 if more of any feature's values differ than the tolerance allows.
    """
    project = open_project()
    found = _screened(project, project.skew(views, since=since))
    show(asdict(found), map(printable, _skew_lines(found)), as_json)
    click.get_current_context().exit(int(found.worst > tolerance))


def _is_masked(project: Project, view: str, feature: str) -> bool:
    return bool(project._session.access().masked(view, [feature]))


def _screened(project: Project, found: Skew) -> Skew:
    """Leave out the examples of masked features. A column may have been tagged since its values were logged."""
    features = (
        replace(each, example=None) if each.example and _is_masked(project, each.view, each.feature) else each
        for each in found.features
    )
    return replace(found, features=tuple(features))


def _skew_lines(found: Skew) -> list[str]:
    differing = [each for each in found.features if each.differing]
    lines = [
        f"{found.lookups:,} logged lookups against release {found.release}: "
        f"{len(differing) or 'none'} of {len(found.features)} features {'differs' if len(differing) < 2 else 'differ'}."
    ]
    if found.skipped:
        lines.append(f"{found.skipped:,} more were of views that are gone, or have another entity now.")
    rows: list[list[Any]] = [
        [
            f"{each.view}.{each.feature}",
            f"{each.differing:,} of {each.compared:,}",
            ", ".join(f"{reason} {count:,}" for reason, count in each.reasons.items()),
            *((e.at, e.served, e.offline) if (e := each.example) else ("", "", "")),
        ]
        for each in differing
    ]
    if rows:
        lines += ["", *table_lines(["feature", "differ", "why", "last at", "served", "offline"], rows), ""]
    reasons = dict.fromkeys(reason for each in differing for reason in each.reasons)
    return lines + [f"{reason}: {_ADVICE[reason]}." for reason in reasons]


FEATURE_COMMANDS = (get, skew)
