"""The adapter method behind the macro `point_in_time`."""

from datetime import timedelta
from typing import Any

import duckdb
from dbt.adapters.base.meta import available
from dbt.adapters.duckdb import impl
from dbt_common.exceptions import CompilationError

from headwater.lake.duck import quote
from headwater.lake.timelines import FROM, UNTIL, View, asked_at
from headwater.project.features import FeatureSpec
from headwater.project.settings import load_settings

HELD = "_features_that_need_a_prefix"  # DuckDB's error for a clash of names shows it


def uncovered_ttl(spec: FeatureSpec, lookback_days: int) -> str | None:
    """The complaint, if a look-back of this many days leaves out rows of a feature view that still count."""
    if spec.lifetime and spec.lifetime <= timedelta(lookback_days):
        return None
    return (
        f"point_in_time: lookback_days is {lookback_days}, which hides days of the view that still count: "
        f"its ttl is {spec.ttl or 'not set'}. Cover the ttl, or leave lookback_days out."
    )


class PointInTime(impl.DuckDBAdapter):
    @available.parse(lambda requests, *_: f"select * from {requests}")
    def point_in_time(
        self, requests: str, relation: str, settings: Any, at: str, prefix: str, lookback_days: int | None
    ) -> str:
        cursor = self.connections.get_thread_connection().handle.cursor()
        try:
            columns = {name: kind for name, kind, *_ in cursor.execute(f"describe {relation}").fetchall()}
        except duckdb.CatalogException:
            return f"select * from {requests}"  # it is not built, and a project must compile all the same
        timezone = load_settings(self.config.project_root).timezone
        view = View(relation, FeatureSpec.model_validate(settings), columns, timezone)
        if lookback_days is not None and (complaint := uncovered_ttl(view.spec, lookback_days)):
            raise CompilationError(complaint)
        given = f"_asked.{quote(at)}"
        moment = f"{given}::timestamptz"
        if timezone != "UTC":
            day, local = (asked_at(given, kind, timezone) for kind in ("DATE", "TIMESTAMP"))
            moment = (
                f"case typeof({given}) when 'TIMESTAMP WITH TIME ZONE' then {moment} "
                f"when 'DATE' then {day} else {local} end"
            )
        same = " and ".join(f"_asked.{name} = {HELD}.{name}" for name in map(quote, view.entity))
        names = {own: prefix + own for own in view.features}
        held = [
            *map(quote, view.entity),
            FROM,
            UNTIL,
            *(f"{quote(own)} as {quote(names[own])}" for own in names),
        ]
        features = ", ".join(f"{view.served(name, HELD, moment)} as {quote(name)}" for name in names.values())
        return (
            f"select _asked.*, {features} from {requests} as _asked asof left join "
            f"(select {', '.join(held)} from ({view.timeline(f'select * from {relation}')})) as {HELD} "
            f"on {same} and {moment} >= {HELD}.{FROM}"
        )
