"""Reads a monitor's predictions and their labels from a release."""

from datetime import date
from functools import cached_property

from headwater.extensions.features.monitoring.columns import MonitoredColumns
from headwater.extensions.features.monitoring.spec import Monitor
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.duck import quote, quote_table
from headwater.project.code import digest
from headwater.project.days import Span, shift
from headwater.project.intervals import ALWAYS, Interval
from headwater.project.tables import DAY, TableKind
from headwater.state.partitions import Partition


def columns_in(draft: Draft, name: str, monitor: Monitor, timezone: str) -> MonitoredColumns:
    types = {table: draft.schema(table, ()).types for table in monitor.tables}
    return MonitoredColumns(name, monitor, types, timezone)


class PredictionLog:
    """A monitor's predictions joined with their labels. Days are loaded into a temporary table as they are needed."""

    def __init__(
        self, connection: duck.Connection, draft: Draft, monitor: Monitor, columns: MonitoredColumns
    ) -> None:
        self.connection, self._draft, self._monitor, self._columns = connection, draft, monitor, columns
        heads = [draft.heads[table] for table in monitor.tables]
        # Unless the tables are daily, any change may touch any day, and all rows must be read to find out which.
        self._is_by_day = monitor.day == DAY and all(
            h.kind is TableKind.DAILY and not h.view_sql for h in heads
        )
        self._checksums: dict[date, int] = {}
        self._loaded: set[date] = set()

    @cached_property
    def days(self) -> list[date]:
        if self._is_by_day:
            return [
                partition.day for partition in self._draft.read(self._monitor.predictions) if partition.rows
            ]
        self._load((ALWAYS.first, ALWAYS.last))
        return sorted(self._checksums)

    def files(self, span: Span) -> str:
        """Return a digest of the files that hold these days' rows. For daily tables, no file is read."""
        if not self._is_by_day:
            return self.content(span)
        return digest(
            *(
                (partition.schema, partition.files)
                for partitions in self._partitions(span).values()
                for partition in partitions
            )
        )

    def content(self, span: Span) -> str:
        """Return a digest of these days' rows."""
        self.need(span)
        return digest(*(self._checksums.get(day) for day in self._within(span)))

    def rows(self, span: Span) -> str:
        self.need(span)
        return f"(from logged where day between '{span[0]}' and '{span[1]}')"

    def need(self, span: Span) -> None:
        if missing := [day for day in self._within(span) if day not in self._loaded]:
            self._load((missing[0], missing[-1]))
            self._loaded.update(missing)

    def _within(self, span: Span) -> list[date]:
        return [day for day in self.days if span[0] <= day <= span[1]]

    def _partitions(self, span: Span) -> dict[str, list[Partition]]:
        monitor = self._monitor
        found = {monitor.predictions: self._draft.read(monitor.predictions, Interval.between(*span))}
        if labels := monitor.labels:
            labelled = Interval.between(span[0], shift(span[1], labels.within.days))
            found[labels.table] = self._draft.read(labels.table, labelled)
        return found

    def _load(self, span: Span) -> None:
        monitor, columns = self._monitor, self._columns
        duck.bind(
            self.connection,
            self._draft.relations(monitor.tables, self._partitions(span) if self._is_by_day else {}),
        )
        label, join = self._labels()
        named = {"day": columns.day, "label": label, "prediction": columns.prediction}
        named |= {f"f{at}": feature for at, feature in enumerate(columns.features)}
        query = (
            f"select {', '.join(f'{sql} as {name}' for name, sql in named.items())} "
            f"from {quote_table(monitor.predictions)} as p {join}"
        )
        wanted = f"day between '{span[0]}' and '{span[1]}'"
        self.connection.execute(
            f"create temp table if not exists logged as from ({query}) limit 0; delete from logged where {wanted};"
            f"insert into logged from ({query}) where {wanted}"
        )
        sums = f"select day, {duck.checksum(named)} from logged where {wanted} group by day"
        self._checksums.update(self.connection.execute(sums).fetchall())
        self._loaded.update(self._checksums)

    def _labels(self) -> tuple[str, str]:
        """Return SQL for the label, and the join that it needs.

        Of several labels for one prediction, the latest wins.
        """
        monitor, label = self._monitor, self._columns.label
        if not (labels := monitor.labels):
            return label, ""
        key, column = ", ".join(map(quote, labels.key)), quote(monitor.label)
        same = " and ".join(f"p.{quote(name)} = l.{quote(name)}" for name in labels.key)
        rows = f"max({column}) as {column} from {quote_table(labels.table)} where {column} is not null group by all"
        if self._draft.heads[labels.table].kind is not TableKind.DAILY:
            return label, f"left join (select {key}, {rows}) as l on {same}"
        day = self._columns.day
        return (
            f"case when l.__arrived >= {day} then {label} end",
            f"asof left join (select {key}, {DAY} as __arrived, {rows}) as l "
            f"on {same} and {day} + {labels.within.days} >= l.__arrived",
        )
