"""Builds the SQL that reads a monitor's columns, given their types."""

from collections.abc import Mapping

from headwater.extensions.features.monitoring.spec import Monitor, monitor_file
from headwater.lake.duck import finite, literal, quote
from headwater.lake.schemas import is_number, nested, parse_type
from headwater.project.errors import ProjectError, suggest
from headwater.project.features import is_time

Types = Mapping[str, Mapping[str, str]]  # by table, then column


class MonitoredColumns:
    """SQL expressions for a monitor's day, features, label and prediction.

    They call the predictions table `p` and the labels table `l`. Raises ProjectError if the tables do not fit.
    """

    def __init__(self, name: str, monitor: Monitor, types: Types, timezone: str) -> None:
        self._file, self._monitor, self._timezone = monitor_file(name), monitor, timezone
        self._types = {table: {c.lower(): kind for c, kind in own.items()} for table, own in types.items()}
        for table, wanted in monitor.columns.items():
            for column in (column for column in wanted if column.lower() not in self._types[table]):
                raise self._misfit(f"{table} has no column '{column}'.{suggest(column, types[table])}")
        self.day = self._day()
        self.features = [self._feature(column) for column in monitor.features]
        self.label, self.prediction = self._outcomes()

    def _kind(self, column: str) -> str:
        return self._types[self._monitor.predictions][column.lower()]

    def _day(self) -> str:
        column, kind = f"p.{quote(self._monitor.day)}", self._kind(self._monitor.day)
        if kind == "TIMESTAMP WITH TIME ZONE":
            return f"timezone({literal(self._timezone)}, {column})::date"
        if not is_time(kind):
            raise self._misfit(f"day: {self._monitor.day} is {kind}, and must be a date or a timestamp.")
        return f"{column}::date"

    def _feature(self, column: str) -> str:
        kind = self._kind(column)
        if nested(parse_type(kind)) or kind.startswith(("DATE", "TIME", "INTERVAL", "BLOB")):
            raise self._misfit(f"features: {column} is {kind}. A feature is a number, text or a boolean.")
        return finite(f"p.{quote(column)}") if is_number(kind) else f"p.{quote(column)}::varchar"

    def _outcomes(self) -> tuple[str, str]:
        monitor = self._monitor
        label = f"{'l' if monitor.labels else 'p'}.{quote(monitor.label)}"
        prediction = f"p.{quote(monitor.prediction)}"
        kinds = self._types[monitor.label_table][monitor.label.lower()], self._kind(monitor.prediction)
        if monitor.task == "regression":
            for column, kind in zip((monitor.label, monitor.prediction), kinds, strict=True):
                if not is_number(kind):
                    raise self._misfit(f"{column} is {kind}, and a regression needs a number.")
            return finite(label), finite(prediction)
        counted = [is_number(kind) or kind == "BOOLEAN" for kind in kinds]
        if not kinds[1].startswith(("DOUBLE", "FLOAT", "DECIMAL")):
            through = "::double" if all(counted) else ""
            return f"{label}{through}::varchar", f"{prediction}{through}::varchar"
        positive = 1 if monitor.positive is None and counted[0] else monitor.positive
        if positive is None or (counted[0] and isinstance(positive, str)):
            raise self._misfit(
                f"positive: {monitor.prediction} is a probability, so give the value of {monitor.label} "
                f"({kinds[0]}) that it is the probability of."
            )
        if counted[0]:
            return f"({finite(label)} = {int(positive)})::varchar", finite(prediction)
        return f"(lower({label}::varchar) = lower({literal(positive)}))::varchar", finite(prediction)

    def _misfit(self, message: str) -> ProjectError:
        return ProjectError(f"{self._file}: {message}")
