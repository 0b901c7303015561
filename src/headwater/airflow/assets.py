"""Pipelines and tables as Airflow Assets, which releases update."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, AssetAlias

from headwater.project.days import describe_days
from headwater.project.settings import load_settings

if TYPE_CHECKING:
    from headwater.state.releases import Release


def asset(name: str, project: str | PathLike[str]) -> Asset:
    """Return the Asset of a pipeline, or of a table such as 'marts.revenue'. `project` is any path in the project."""
    return Asset(f"headwater://{load_settings(project).name}/{name}")


def outlets(pipeline: str, project: str | PathLike[str]) -> tuple[Asset, AssetAlias]:
    """Return a pipeline's Asset, and an alias for its tables, since which of them change is known only after a run."""
    whole = asset(pipeline, project)
    return whole, AssetAlias(f"{whole.name}/tables")


def announce(events: Any, pipeline: str, project: str | PathLike[str], releases: Sequence["Release"]) -> None:
    """Update the Assets of a pipeline, and of the tables that its releases changed."""
    whole, tables = outlets(pipeline, project)
    events[whole].extra = _extra(releases)
    announce_tables(events[tables], project, releases)


def announce_tables(alias: Any, project: str | PathLike[str], releases: Sequence["Release"]) -> None:
    for name in sorted({change.table for release in releases for change in release.tables}):
        alias.add(asset(name, project), extra=_extra(releases))


def _extra(releases: Sequence["Release"]) -> dict[str, Any]:
    days = sorted({day for release in releases for day in release.days})
    return {"release": max(release.number for release in releases), "days": describe_days(days)}
