"""The commands that list, tag and roll back releases, drop tables and maintain the lake."""

import click

from headwater.cli.common import dry_run_option, json_option, open_project, working
from headwater.cli.output import show, table_lines


@click.command()
@click.option("--limit", type=click.IntRange(min=1), help="How many to list. A table lists 20 unless told.")
@json_option
def releases(limit: int | None, as_json: bool) -> None:
    """List releases, newest first."""
    from headwater.cli.upkeep_reports import release_lines

    found = open_project().releases(limit or (None if as_json else 20))
    show({"releases": found}, release_lines(found), as_json)


@click.command()
@click.argument("name", required=False)
@click.argument("release", default="latest")
@click.option("--remove", is_flag=True, help="Take the tag off, so that its release can expire.")
@json_option
def tag(name: str | None, release: str, remove: bool, as_json: bool) -> None:
    """Name a release, which keeps it for good.

    RELEASE is a number, a tag or a time, and the latest if left out. With no NAME, the tags are listed.
    """
    project = open_project()
    if name is None and remove:
        raise click.UsageError("Name the tag to remove.")
    if name is None:
        tags = project.tags()
        lines = table_lines(("tag", "release"), list(tags.items())) if tags else ["No release is tagged."]
    elif remove:
        lines = [f"Release {project.untag(name)} is no longer tagged {name}."]
    else:
        lines = [f"Release {project.tag(name, release)} is tagged {name}, and kept for good."]
    show({"tags": project.tags()}, lines, as_json)


@click.command()
@click.argument("release")
@click.option("--reason", default="", help="Why. It goes on the record.")
@dry_run_option
@json_option
def rollback(release: str, reason: str, dry_run: bool, as_json: bool) -> None:
    """Publish an earlier release's state as a new release.

    RELEASE is a number, a tag or a time. The days that this undoes are held, until their files or code change or they
    are approved.
    """
    from headwater.cli.upkeep_reports import rollback_document, rollback_lines

    result = open_project().rollback(release, reason=reason, dry_run=dry_run)
    show(rollback_document(result), rollback_lines(result), as_json)


@click.command()
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@json_option
def drop(tables: tuple[str, ...], as_json: bool) -> None:
    """Take out tables that nothing builds any more. Earlier releases keep them."""
    release = open_project().drop(*tables)
    names = [change.table for change in release.tables]
    lines = [f"Release {release.number} no longer has {', '.join(names)}."]
    show({"release": release.number, "dropped": names}, lines, as_json)


@click.command()
@click.option(
    "--retention", metavar="30d", help="How long replaced releases are kept, if not as in headwater.yml."
)
@dry_run_option
@json_option
def maintain(retention: str | None, dry_run: bool, as_json: bool) -> None:
    """Expire old releases, sweep unneeded files, and compact small ones."""
    from headwater.cli.upkeep_reports import maintenance_lines

    project = open_project()
    with working(project):
        result = project.maintain(retention=retention, dry_run=dry_run)
    show(result, maintenance_lines(result), as_json)


COMMANDS = (releases, tag, rollback, drop, maintain)
