"""Checks that a model's look-back covers the ttl of the feature views that it joins."""

from collections.abc import Mapping
from datetime import timedelta

from headwater.dbt.outline import PACKAGE_NAME
from headwater.extensions.features.meta import FEATURES
from headwater.project.errors import StepError
from headwater.project.features import FeatureSpec
from headwater.project.graph import Graph
from headwater.project.tables import Table


def uncovered_ttl(spec: FeatureSpec, lookback_days: int) -> str | None:
    """Return an error message if this look-back leaves out rows of a feature view that have not expired."""
    if spec.lifetime and spec.lifetime <= timedelta(lookback_days):
        return None
    return (
        f"point_in_time: lookback_days is {lookback_days}, which hides days of the view that still count: "
        f"its ttl is {spec.ttl or 'not set'}. Cover the ttl, or leave lookback_days out."
    )


def check_ttls(graph: Graph, table: Table, given: Mapping[str, int], sql: str) -> None:
    """Raise StepError if a model joins a feature view with `point_in_time`, and is given too few of its days.

    The macro itself checks a feature view that is a daily model. This also covers a view over daily rows.
    """
    if f"macro.{PACKAGE_NAME}.point_in_time" not in table.code:
        return
    from headwater.dbt.independence import joined_as_of

    for name, days in given.items():
        spec = FEATURES.of(graph[name])
        if spec and (complaint := uncovered_ttl(spec, days)) and name in joined_as_of(sql):
            raise StepError(f"{table.file}: {complaint}", structural=True)
