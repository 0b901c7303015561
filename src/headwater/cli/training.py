"""The commands that list feature views, and make, rebuild and drop training sets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from headwater.cli.common import as_of_option, json_option, open_project
from headwater.cli.output import print_json, show, table_lines
from headwater.project.phrases import count

if TYPE_CHECKING:
    from headwater.api.training_rows import TrainingRows

_out = click.option("--out", required=True, metavar="FILE", help="Ending in .parquet, .csv, .arrow or .json.")


@click.command("list")
@json_option
def list_views(as_json: bool) -> None:
    """List the published feature views."""
    views = open_project().feature_views()
    listed = [
        {"name": v.name, **v.spec.model_dump(exclude={"recipe"}), "features": v.features} for v in views
    ]
    rows = [
        (
            v.name,
            ", ".join(v.entity),
            v.spec.event_time,
            v.spec.known_at or "",
            v.spec.ttl or "",
            ", ".join(v.features),
        )
        for v in views
    ]
    lines = table_lines(("view", "entity", "event time", "known at", "ttl", "features"), rows)
    none = "No feature view is published. Give a dbt model `meta: {features: ...}`, and run it."
    show({"views": listed}, lines if views else [none], as_json)


@click.command()
@click.argument("views", nargs=-1, required=True, metavar="VIEW...")
@click.option(
    "--requests", metavar="FILE", help="A row for each example, with the views' entities and a time."
)
@click.option("--query", metavar="SQL", help="Take the requests from the lake instead.")
@click.option("--at", required=True, metavar="COLUMN", help="The requests' column of times.")
@_out
@as_of_option
@click.option("--name", help="What to call the set. By default, a digest of all that went into it.")
@click.option("--transforms", metavar="FILE", help="Fit these transforms to the set, and apply them.")
@click.option("--fitted", metavar="SET", help="Apply another set's fitted transforms.")
@json_option
def join(
    views: tuple[str, ...],
    requests: str | None,
    query: str | None,
    at: str,
    out: str,
    as_of: str,
    name: str | None,
    transforms: str | None,
    fitted: str | None,
    as_json: bool,
) -> None:
    """Make a training set: each request with the features that were known at its time."""
    made = open_project().training_set(
        views,
        requests,
        at=at,
        query=query,
        as_of=as_of,
        name=name,
        transforms=transforms,
        fitted=fitted,
        out=out,
    )
    _report(made, out, as_json)


@click.command()
@click.argument("name")
@click.option("--requests", metavar="FILE", help="If they are no longer where they were.")
@_out
@json_option
def rebuild(name: str, requests: str | None, out: str, as_json: bool) -> None:
    """Make a training set again, exactly."""
    made = open_project().rebuild_training_set(name, requests)
    made.write(out)
    _report(made, out, as_json)


@click.command()
@json_option
def sets(as_json: bool) -> None:
    """List the training sets, newest first."""

    found = open_project().training_sets()
    rows = [
        (s.name, f"{s.made_at:%Y-%m-%d %H:%M}", s.release, s.rows, ", ".join(s.views), len(s.fitted))
        for s in found
    ]
    lines = table_lines(("name", "made (UTC)", "release", "rows", "views", "transforms"), rows)
    none = "There is no training set. `headwater features join` makes one."
    show({"sets": found}, lines if found else [none], as_json)


@click.command()
@click.argument("name")
def drop(name: str) -> None:
    """Forget a training set, so that its release can expire."""
    open_project().drop_training_set(name)
    click.echo(f"Dropped {name}.")


def _report(made: TrainingRows, out: str, as_json: bool) -> None:
    rows = made.to_arrow().num_rows
    if as_json:
        facts = {"name": made.name, "release": made.release, "matched": made.matched, "exact": made.is_exact}
        print_json({"file": out, "rows": rows, **facts})
        return
    click.echo(
        f"Wrote {count(rows, 'row')} to {out}: the training set {made.name}, from release {made.release}"
    )
    for view, matched in made.matched.items():
        click.echo(f"  {view} had values for {matched:,}" + (f" ({matched / rows:.1%})" if rows else ""))
    if not made.is_exact:
        click.echo("It differs from the first time, since a person has been erased from the lake.")


COMMANDS = (list_views, join, rebuild, sets, drop)
