"""The columns that a reader returns: views' features, or a training set's columns after its transforms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa

from headwater.extensions.features import transforms
from headwater.extensions.features.online.entries import FEATURES_AT, python_values
from headwater.extensions.features.online.keys import EntityKeys
from headwater.extensions.features.timelines import View
from headwater.extensions.features.views import named, output_names, published_views
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import HeadwaterError, UsageError, suggest
from headwater.state import training_sets
from headwater.state.training_sets import TrainingSet

Row = dict[str, Any]
SET = "set:"


@dataclass(frozen=True)
class ViewColumns:
    """The output columns that come from one view."""

    view: str
    keys: EntityKeys
    places: dict[str, int]  # each output's position in an entry


@dataclass(frozen=True)
class TrainedInputs:
    """The columns that a training set was made with. A model gets these, whatever its views have gained since."""

    record: TrainingSet
    outputs: dict[tuple[str, str], str]

    @classmethod
    def named(cls, lake: Lake, views: dict[str, View], names: Sequence[str]) -> "TrainedInputs | None":
        if (made := _training_set(lake, views, names)) is None:
            return None
        then = named(published_views(Draft(Published(lake, made.release)), made.timezone), made.views)
        return cls(made, output_names(then, made.columns))


class Vector:
    """A feature vector's layout: the views to look up, the outputs' names, and the transforms to apply."""

    def __init__(self, views: dict[str, View], names: Sequence[str], trained: TrainedInputs | None) -> None:
        self._set = made = trained.record if trained else None
        chosen = named(views, made.views if made else names)
        outputs = trained.outputs if trained else _served_outputs(chosen)
        self.origins = {output: origin for origin, output in outputs.items()}
        self.by_view = [_view_columns(view, outputs) for view in chosen]
        self._kinds = {output: views[view].features[name] for output, (view, name) in self.origins.items()}
        if made:
            self._inputs = {step.column for step in made.fitted}
            roles = {name.lower() for view in chosen for name in view.entity} | {made.at.lower()}
            self._passed = [n for n in made.columns if n in self._inputs or n.lower() not in roles]
            for step in (step for step in made.fitted if step.column in self.origins):
                self.origins |= dict.fromkeys(step.outputs, self.origins[step.column])

    def finished(self, requests: Sequence[Mapping[str, Any]], rows: list[Row]) -> list[Row]:
        """Return the rows with the training set's transforms applied, if there is one."""
        if self._set is None or not rows:
            return rows
        passed = [name for name in self._passed if any(name in request for request in requests)]
        if lacking := [name for name in passed if not all(name in request for request in requests)]:
            raise UsageError(
                f"Some requests have {lacking[0]} and some do not. Give null where it is unknown."
            )
        columns = {name: [request[name] for request in requests] for name in passed}
        columns |= {name: [row[name] for row in rows] for name in self._kinds}
        # A column that no transform reads is only a placeholder here, so it is never converted.
        made = transforms.applied(
            self._set.fitted, {name: self._array(name, own) for name, own in columns.items()}
        )
        values = [
            columns[name] if name in columns and name not in self._inputs else python_values(column)
            for name, column in made.items()
        ]
        return [dict(zip(made, row, strict=True)) for row in zip(*values, strict=True)]

    def _array(self, name: str, values: list[Any]) -> pa.Array:
        if name not in self._inputs:
            return pa.nulls(len(values))
        if name in self._kinds:
            return pa.array(values, _arrow_type(self._kinds[name]))
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, ValueError):
            raise UsageError(f"The values given for {name} are not of one type that Arrow has.") from None


def _training_set(lake: Lake, views: dict[str, View], names: Sequence[str]) -> TrainingSet | None:
    if len(names) != 1 or names[0].lower() in views:
        return None
    if names[0].startswith(SET):
        return training_sets.find(lake.database, names[0].removeprefix(SET))
    made = training_sets.lookup(lake.database, names[0])
    view = next((name for name in views if name.partition(".")[2] == names[0].lower()), None)
    if made and view:
        raise UsageError(f"'{made.name}' is a view and a training set. Write {view} or {SET}{made.name}.")
    if not (made or view) and (
        hint := suggest(names[0], (s.name for s in training_sets.listed(lake.database)))
    ):
        raise UsageError(f"'{names[0]}' is not a feature view or a training set.{hint}")
    return made


def _served_outputs(views: Sequence[View]) -> dict[tuple[str, str], str]:
    """Return the features' names as a training set has them, without those that are withheld."""
    for view in (view for view in views if len(view.withheld) == len(view.features)):
        raise UsageError(f"{view.name} has no other feature to serve: {_how_to_serve(view.withheld)}")
    withheld = {(view.name, name) for view in views for name in view.withheld}
    return {origin: name for origin, name in output_names(views).items() if origin not in withheld}


def _how_to_serve(names: Sequence[str]) -> str:
    listed = ", ".join(names)
    return (
        f"features tagged pii ({listed}) stay out of the online store. To serve them, add "
        f"`serve_pii: [{listed}]` to the model's `features` and run it."
    )


def _view_columns(view: View, outputs: Mapping[tuple[str, str], str]) -> ViewColumns:
    places = {name: at for at, name in enumerate(view.features, FEATURES_AT)}
    own = {name: output for (owner, name), output in outputs.items() if owner == view.name}
    if lost := [name for name in own if name not in places]:
        raise HeadwaterError(f"{view.name} no longer has {lost[0]}, which the training set was made with.")
    if closed := [name for name in own if name in view.withheld]:
        raise UsageError(f"The training set needs all of {view.name}, but {_how_to_serve(closed)}")
    return ViewColumns(view.name, EntityKeys(view), {output: places[name] for name, output in own.items()})


@cache
def _arrow_type(kind: str) -> pa.DataType:
    with duckdb.connect() as connection:
        connection.execute("set TimeZone = 'UTC'")
        return connection.sql(f"select null::{kind}").to_arrow_table().schema[0].type
