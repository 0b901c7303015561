"""Runs a fresh view's recipe as the next run would, for each partition that the waiting rows affect."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date

from headwater.extensions.features.online.fresh.waiting import WaitingRows
from headwater.extensions.features.recipe_steps import Recipe, RecipeStep
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.project.intervals import Interval
from headwater.project.partitioning import ByDay, Unpartitioned, Window
from headwater.project.tables import DAY
from headwater.state.partitions import Partition, Read

# Takes a table's name and a query for its rows, and returns a query for only the rows that are needed.
Narrow = Callable[[str, str], str]


class Evaluation:
    """One run of a recipe over published and waiting rows. Intermediate partitions are built on demand."""

    def __init__(
        self,
        connection: duck.Connection,
        draft: Draft,
        recipe: Recipe,
        waiting: Mapping[str, WaitingRows],
        narrow: Narrow,
    ) -> None:
        self._connection, self._draft, self._waiting, self._narrow = connection, draft, waiting, narrow
        self._steps, self._view = {step.table: step for step in recipe.steps}, recipe.steps[-1]
        self._built: dict[tuple[str, date], str] = {}
        # The changed days of each table. A table that is not daily changes from the first of them on.
        self._days = {name: set(waiting[name].days) for name in recipe.sources}
        for step in recipe.steps:
            self._days[step.table] = self._reached(step)

    def new(self) -> str:
        """Return a query for the view's rows that waiting rows may change."""
        days = sorted(self._days[self._view.table]) if self._view.by_day else [Unpartitioned.KEY]
        return _union([self._select(self._view.table, []), *(self._build(self._view, day) for day in days)])

    def replaced(self) -> str:
        """Return a query for the published rows that `new` replaces."""
        name = self._view.table
        if self._view.by_day:
            return self._select(
                name, [partition for partition in self._draft.read(name) if partition.day in self._days[name]]
            )
        duck.bind(self._connection, self._draft.relations([name]))
        return f"from {duck.quote_table(name)}"

    def kept(self) -> str:
        """Return a query for the view's other published rows."""
        name = self._view.table
        partitions = self._draft.read(name) if self._view.by_day else []
        return self._select(
            name, [partition for partition in partitions if partition.day not in self._days[name]]
        )

    def _reached(self, step: RecipeStep) -> set[date]:
        """Return the days of a step's table that waiting rows change."""
        fed = set[date]().union(*(self._days.get(source.table, ()) for source in step.reads))
        if not (step.by_day and fed):
            return fed
        days = {*fed, *self._draft.days_in(step.table, Interval(min(fed)))}
        return {day for day in days if any(map(self._changes, self._reads(step, day)))}

    def _changes(self, read: Read) -> bool:
        has_days = read.table not in self._steps or self._steps[read.table].by_day
        within = read.interval if has_days else Interval.through(read.last)
        return any(day in within for day in self._days.get(read.table, ()))

    def _reads(self, step: RecipeStep, day: date) -> list[Read]:
        windows = (Window(s.table, s.lookback_days, -1 if s.table in step.models else 0) for s in step.reads)
        read = {window.table: ByDay().input_interval(day, window) for window in windows}
        return [Read(name, within.first, within.last) for name, within in read.items()]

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
        """Return a query for the rows that a read would see in the next run."""
        name, partitions = read.table, self._draft.read(read.table, read.interval)
        if name not in self._days:
            return self._select(name, partitions)
        if name not in self._steps:
            # Days are chosen last, since DuckDB uses an index only for a scan with no other filter.
            waiting = self._narrow(name, self._waiting[name].rows)
            waiting = f"from ({waiting}) where {DAY} between '{read.first}' and '{read.last}'"
            return _union([self._narrow(name, self._select(name, partitions)), waiting])
        step, changed = self._steps[name], self._days[name]
        if step.by_day:
            days = read.interval.among(sorted(changed))
            partitions = [partition for partition in partitions if partition.day not in changed]
        else:
            days, partitions = ([read.last], []) if self._changes(read) else ([], partitions)
        return _union(
            [self._narrow(name, self._select(name, partitions)), *(self._build(step, day) for day in days)]
        )

    def _select(self, table: str, partitions: Sequence[Partition]) -> str:
        return self._draft.lake.select(partitions, self._draft.schema(table, partitions))

    def _stored(self, name: str, query: str) -> str:
        self._connection.execute(f"create or replace table {duck.quote(name)} as {query}")
        return f"from {duck.quote(name)}"


def _union(queries: Sequence[str]) -> str:
    return " union all by name ".join(f"from ({query})" for query in queries)
