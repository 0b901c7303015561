"""Recipes: the compiled SQL of a fresh feature view, stored so that it can run without dbt or the project."""

from dataclasses import dataclass
from datetime import date

from headwater.project.days import shift, start_of
from headwater.project.tables import Input

# A daily model is compiled once, for this date, and `sql_for` replaces its text with the real day's. The year is
# one that no model's own SQL would mention. Stored recipes hold this value.
PLACEHOLDER_DAY = date(7777, 7, 7)


@dataclass(frozen=True)
class RecipeStep:
    """The compiled SQL of one model in a recipe."""

    table: str
    sql: str
    by_day: bool  # the SQL was compiled for PLACEHOLDER_DAY
    parents: tuple[str, ...]  # what the SQL names
    reads: tuple[Input, ...]  # the stored tables behind those
    models: tuple[str, ...] = ()  # the trained models among them, which a day sees as of the day before
    timezone: str = "UTC"

    def sql_for(self, day: date) -> str:
        """Return the SQL with `day` in place of the placeholder."""
        if not self.by_day:
            return self.sql
        sql = self.sql
        for ahead in (0, 1):
            placeholder, real = shift(PLACEHOLDER_DAY, ahead), shift(day, ahead)
            # The batch's bounds go first, since their offsets change with the season.
            sql = sql.replace(str(start_of(placeholder, self.timezone)), str(start_of(real, self.timezone)))
            sql = sql.replace(str(placeholder), str(real))
        return sql


@dataclass(frozen=True)
class Recipe:
    """The steps that compute a feature view from pushed rows."""

    sources: dict[str, str]  # those that are pushed to, each with its pipeline
    steps: tuple[RecipeStep, ...]  # the stored tables that they feed, in order, and last the feature view
