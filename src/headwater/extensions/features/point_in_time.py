"""The adapter method behind the macro `point_in_time`."""

from typing import Any

import duckdb
from dbt.adapters.base.meta import available
from dbt_common.exceptions import CompilationError

from headwater._compat.dbt.connections import thread_cursor
from headwater.dbt.adapter import DuckDBAdapter
from headwater.extensions.features.look_back import uncovered_ttl
from headwater.extensions.features.timelines import FROM, UNTIL, View, asked_at
from headwater.lake.duck import quote
from headwater.project.features import TIMELINE_ALIAS, FeatureSpec
from headwater.project.settings import load_settings


class PointInTimeAdapter(DuckDBAdapter):
    """Lets a macro join features as they stood at a given moment."""

    @available.parse(lambda requests, *_: f"select * from {requests}")
    def point_in_time(
        self, requests: str, relation: str, settings: Any, at: str, prefix: str, lookback_days: int | None
    ) -> str:
        """Return SQL for the rows of `requests`, each with the view's features as of the time in its column `at`."""
        cursor = thread_cursor(self)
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
        same = " and ".join(f"_asked.{name} = {TIMELINE_ALIAS}.{name}" for name in map(quote, view.entity))
        names = {own: prefix + own for own in view.features}
        held = [
            *map(quote, view.entity),
            FROM,
            UNTIL,
            *(f"{quote(own)} as {quote(names[own])}" for own in names),
        ]
        features = ", ".join(
            f"{view.served(name, TIMELINE_ALIAS, moment)} as {quote(name)}" for name in names.values()
        )
        return (
            f"select _asked.*, {features} from {requests} as _asked asof left join "
            f"(select {', '.join(held)} from ({view.timeline(f'select * from {relation}')})) as {TIMELINE_ALIAS} "
            f"on {same} and {moment} >= {TIMELINE_ALIAS}.{FROM}"
        )
