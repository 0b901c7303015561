"""The settings that make a model a feature view."""

from collections.abc import Mapping
from datetime import timedelta
from operator import not_
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from headwater.project.calendars import parse_duration
from headwater.project.documents import Document, Names, listed
from headwater.project.errors import suggest

# What `point_in_time` calls the view that it joins. DuckDB's error for a clash of column names shows it.
TIMELINE_ALIAS = "_features_that_need_a_prefix"


def is_time(kind: str) -> bool:
    """Return whether a DuckDB type is a date or a timestamp."""
    return kind.startswith(("DATE", "TIMESTAMP")) and "[" not in kind


class FeatureSpec(Document, frozen=True):
    """The settings under a model's `meta.features`."""

    entity: Names
    event_time: str
    known_at: str | None = None
    ttl: str | None = None
    fresh: StrictBool = Field(default=False, exclude_if=not_)
    # The features tagged pii that the online store may hold and serve.
    serve_pii: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(default=(), exclude_if=not_)
    # The key of a fresh view's Recipe. A run sets it in the table's head, and users may not.
    recipe: str = Field(default="", exclude_if=not_)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.ttl is not None and not parse_duration(self.ttl):
            raise ValueError("ttl: leave it out for values that never expire.")
        if len({name.lower() for name in (*self.entity, self.event_time)}) <= len(self.entity):
            raise ValueError("a column is named twice among 'entity' and 'event_time'.")
        return self

    @property
    def lifetime(self) -> timedelta | None:
        """The ttl as a duration, or None if values never expire."""
        return parse_duration(self.ttl) if self.ttl else None

    @property
    def times(self) -> tuple[str, ...]:
        """The names of the time columns."""
        return (self.event_time, self.known_at) if self.known_at else (self.event_time,)

    def features(self, columns: Mapping[str, str]) -> dict[str, str]:
        """Return the columns that are served, with their types: all but the entity, the times and `_` columns."""
        roles = {name.lower() for name in (*self.entity, *self.times)}
        return {n: kind for n, kind in columns.items() if n.lower() not in roles and not n.startswith("_")}

    def misfit(self, columns: Mapping[str, str]) -> str | None:
        """Return why a table with these columns cannot be this feature view, or None if it can."""
        types = {name.lower(): kind for name, kind in columns.items()}
        for name in (*self.entity, *self.times, *self.serve_pii):
            if name.lower() not in types:
                return f"it has no column '{name}'.{suggest(name, columns)}".rstrip(".")
        for name in self.times:
            if not is_time(types[name.lower()]):
                return f"{name} is {types[name.lower()]}, and must be a date or a timestamp"
        return None if self.features(columns) else "it has no column besides its entity and times"
