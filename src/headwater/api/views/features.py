"""The data for a feature view's page."""

from dataclasses import dataclass
from datetime import date

from headwater.api.views.reader import Reader
from headwater.api.views.rows import without_values
from headwater.api.views.tables import TableView
from headwater.extensions.features.statistics import Statistics, statistics
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import open_query
from headwater.project.days import shift
from headwater.project.features import FeatureSpec
from headwater.project.tables import DAY, TableKind


@dataclass(frozen=True)
class Measured:
    """A feature view's statistics, and the days that they cover."""

    days: tuple[date, date] | None  # None for all of the table
    found: Statistics


@without_values()
def feature_statistics(reader: Reader, table: TableView, spec: FeatureSpec, length: int) -> Measured:
    """Measure a feature view. For a daily table, only its last `length` days are read."""
    name, types = table.head.name, table.schema.types
    reader.access.must_see_whole([name], "A feature view's statistics")
    query, days = f"from {duck.quote_table(name)}", None
    if table.head.kind is TableKind.DAILY and table.days:
        days = max(shift(table.days[-1], 1 - length), table.days[0]), table.days[-1]
        query += f" where {DAY} between '{days[0]}' and '{days[1]}'"
    spelt = {column.lower(): column for column in types}
    naming = [spelt[column.lower()] for column in (*spec.entity, spec.event_time)]
    with open_query(Draft(Published(reader.lake)), query) as connection:
        # Each feature is scanned a few times, which should not cost opening each day's file again.
        connection.execute(f"create temp table measured as {query}")
        return Measured(days, statistics(connection, "measured", spec.features(types), naming, table.masked))
