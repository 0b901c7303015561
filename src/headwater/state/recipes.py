"""What a release keeps of a fresh feature view, so that it can be worked out with neither dbt nor the project."""

from dataclasses import dataclass
from datetime import date

from headwater.project.days import shift, start_of
from headwater.project.tables import Input

# A daily model is compiled for this day, and the real one is then put in its place.
ANY_DAY = date(7777, 7, 7)


@dataclass(frozen=True)
class RecipeStep:
    table: str
    sql: str
    by_day: bool
    parents: tuple[str, ...]  # what the SQL names
    reads: tuple[Input, ...]  # the stored tables behind those
    models: tuple[str, ...] = ()  # those of them that a day sees as of the day before
    timezone: str = "UTC"

    def sql_for(self, day: date) -> str:
        if not self.by_day:
            return self.sql
        sql = self.sql
        for ahead in (0, 1):
            stand_in, real = shift(ANY_DAY, ahead), shift(day, ahead)
            # The batch's bounds go first, since their offsets change with the season.
            sql = sql.replace(str(start_of(stand_in, self.timezone)), str(start_of(real, self.timezone)))
            sql = sql.replace(str(stand_in), str(real))
        return sql


@dataclass(frozen=True)
class Recipe:
    sources: dict[str, str]  # those that are pushed to, each with its pipeline
    steps: tuple[RecipeStep, ...]  # the stored tables that they feed, in order, and last the feature view
