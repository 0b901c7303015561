"""Runs a recipe as the next run would: each table-day that waiting rows reach, from the days that it would read."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date

from headwater.extensions.features.fresh.waiting import Waiting
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.plan.task_factory import span
from headwater.project.days import ALL_DAYS
from headwater.project.tables import DAY
from headwater.state.partitions import Partition, Read
from headwater.state.recipes import Recipe, RecipeStep

# Given a table that pushed rows feed, and a query for rows of it: one for those that are needed.
Narrow = Callable[[str, str], str]


class Evaluation:
    def __init__(
        self,
        connection: duck.Connection,
        draft: Draft,
        recipe: Recipe,
        waiting: Mapping[str, Waiting],
        narrow: Narrow,
    ) -> None:
        self._connection, self._draft, self._waiting, self._narrow = connection, draft, waiting, narrow
        self._steps, self._view = {step.table: step for step in recipe.steps}, recipe.steps[-1]
        self._built: dict[tuple[str, date], str] = {}
        # By table, the days that change. One that has no days changes from the first of them on.
        self._days = {name: set(waiting[name].days) for name in recipe.sources}
        for step in recipe.steps:
            self._days[step.table] = self._reached(step)

    def new(self) -> str:
        """A query for the view's rows that waiting rows may change."""
        days = sorted(self._days[self._view.table]) if self._view.by_day else [ALL_DAYS]
        return _union([self._select(self._view.table, []), *(self._build(self._view, day) for day in days)])

    def replaced(self) -> str:
        """For the published rows that those stand in for."""
        name = self._view.table
        if self._view.by_day:
            return self._select(
                name, [part for part in self._draft.read(name) if part.day in self._days[name]]
            )
        duck.bind(self._connection, self._draft.relations([name]))
        return f"from {duck.quote_table(name)}"

    def kept(self) -> str:
        """For the view's other published rows."""
        name = self._view.table
        parts = self._draft.read(name) if self._view.by_day else []
        return self._select(name, [part for part in parts if part.day not in self._days[name]])

    def _reached(self, step: RecipeStep) -> set[date]:
        fed = set[date]().union(*(self._days.get(source.table, ()) for source in step.reads))
        if not (step.by_day and fed):
            return fed
        days = {*fed, *self._draft.days_between(step.table, min(fed), ALL_DAYS)}
        return {day for day in days if any(map(self._changes, self._reads(step, day)))}

    def _changes(self, read: Read) -> bool:
        has_days = read.table not in self._steps or self._steps[read.table].by_day
        first = read.first if has_days else date.min
        return any(first <= day <= read.last for day in self._days.get(read.table, ()))

    def _reads(self, step: RecipeStep, day: date) -> list[Read]:
        return [span(source, day, before=source.table in step.models) for source in step.reads]

    def _build(self, step: RecipeStep, day: date) -> str:
        if (step.table, day) not in self._built:
            inputs = {read.table: self._seen(read) for read in self._reads(step, day)}
            relations = self._draft.relations(step.parents, dict.fromkeys(inputs, ()))
            duck.bind(self._connection, {**relations, **inputs})
            rows = f"from ({step.sql_for(day)}\n)"
            if step.by_day:
                rows = f"select * replace ({DAY}::date as {DAY}) {rows} where {DAY}::date = '{day}'"
            self._built[step.table, day] = self._stored(f"{step.table} {day}", rows)
        return self._built[step.table, day]

    def _seen(self, read: Read) -> str:
        name, parts = read.table, self._draft.read(read.table, read.first, read.last)
        if name not in self._days:
            return self._select(name, parts)
        if name not in self._steps:
            # Days are chosen last, since DuckDB uses an index only for a scan with no other filter.
            waiting = self._narrow(name, self._waiting[name].rows)
            waiting = f"from ({waiting}) where {DAY} between '{read.first}' and '{read.last}'"
            return _union([self._narrow(name, self._select(name, parts)), waiting])
        step, changed = self._steps[name], self._days[name]
        if step.by_day:
            days = [day for day in sorted(changed) if read.first <= day <= read.last]
            parts = [part for part in parts if part.day not in changed]
        else:
            days, parts = ([read.last], []) if self._changes(read) else ([], parts)
        return _union(
            [self._narrow(name, self._select(name, parts)), *(self._build(step, day) for day in days)]
        )

    def _select(self, table: str, parts: Sequence[Partition]) -> str:
        return self._draft.lake.select(parts, self._draft.schema(table, parts))

    def _stored(self, name: str, query: str) -> str:
        self._connection.execute(f"create or replace table {duck.quote(name)} as {query}")
        return f"from {duck.quote(name)}"


def _union(queries: Sequence[str]) -> str:
    return " union all by name ".join(f"from ({query})" for query in queries)
