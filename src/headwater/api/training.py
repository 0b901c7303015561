"""The verbs of training sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from headwater.api.base import Base
from headwater.extensions.features.views import named, published_views
from headwater.lake.drafts import Draft, Published
from headwater.lake.timelines import View
from headwater.lineage.tags import Tags
from headwater.project.documents import explain, read_document
from headwater.project.errors import UsageError
from headwater.state import history, training_sets
from headwater.state.history import LATEST, TAG, Version
from headwater.state.training_sets import TrainingSet

if TYPE_CHECKING:
    from headwater.api.training_rows import TrainingRows
    from headwater.project.transforms import Transforms

_LONGEST_NAME = 80


class Training(Base):
    def feature_views(self, *, as_of: Version = LATEST) -> list[View]:
        draft = Draft(Published(self._lake, None if as_of == LATEST else self._number(as_of)))
        return list(published_views(draft, self.settings.timezone).values())

    def training_set(
        self,
        views: str | Sequence[str],
        requests: Any = None,
        *,
        at: str,
        query: str | None = None,
        as_of: Version = LATEST,
        name: str | None = None,
        transforms: Mapping[str, Any] | str | PathLike[str] | None = None,
        fitted: str | None = None,
        out: str | PathLike[str] | None = None,
    ) -> TrainingRows:
        """Each request, in order, with the features that were known at the time in its column `at`.

        `requests` is a path or a frame; `query` gives them from the lake instead. `transforms`, a mapping or a
        YAML file, are fitted to this set; `fitted` names a set whose transforms are applied as they are.
        The set is recorded, and its release is kept until `drop_training_set`. With `out`, that is only
        once the file is written.
        """
        from headwater.api.training_rows import TrainingRows
        from headwater.extensions.features.requests import load_requests
        from headwater.extensions.features.training import fitted_for, make
        from headwater.maintenance.tags import add_tag

        database, timezone = self._lake.database, self.settings.timezone
        if name is not None and not (TAG.fullmatch(name) and len(name) <= _LONGEST_NAME):
            raise UsageError(
                f"Name a set with a letter, then up to {_LONGEST_NAME - 1} letters, digits and . _ -"
            )
        if transforms is not None and fitted:
            raise UsageError("Give transforms to fit, or a set whose fitted ones to use, not both.")
        given = training_sets.find(database, fitted) if fitted else _transforms(transforms)
        draft = Draft(Published(self._lake, self._number(as_of)))
        chosen = named(published_views(draft, timezone), [views] if isinstance(views, str) else views)
        asked = load_requests(draft, chosen, requests, query)
        steps = fitted_for(given, asked) if isinstance(given, TrainingSet) else given
        made = make(draft, chosen, asked, at, steps, Tags(self.settings, database))
        record = replace(made.record, name=name or made.record.name)
        if out is not None:
            _refuse_another(training_sets.lookup(database, record.name) or record, record)
            TrainingRows(self.settings, self._lake, made, asked.file).write(out)
        kept = training_sets.keep(database, record)
        _refuse_another(kept, record)
        add_tag(database, kept.tag, kept.release, timezone)
        return TrainingRows(self.settings, self._lake, replace(made, record=kept), asked.file)

    def rebuild_training_set(self, name: str, requests: Any = None) -> TrainingRows:
        """The same rows again, from its release. `requests` are needed if they were a frame, or their file has moved."""
        from headwater.api.training_rows import TrainingRows
        from headwater.extensions.features.requests import load_requests
        from headwater.extensions.features.training import remake

        record = training_sets.find(self._lake.database, name)
        if requests is None and not (record.file or record.query):
            raise UsageError(
                f"{name} was made from a frame, which is not kept. Give the same requests again."
            )
        draft = Draft(Published(self._lake, self._number(record.release)))
        views = named(published_views(draft, record.timezone), record.views)
        given = (record.file, record.query) if requests is None else (requests, None)
        asked = load_requests(draft, views, *given)
        made = remake(draft, views, asked, record, Tags(self.settings, self._lake.database))
        return TrainingRows(self.settings, self._lake, made, asked.file)

    def training_sets(self) -> list[TrainingSet]:
        return training_sets.listed(self._lake.database)

    def drop_training_set(self, name: str) -> None:
        """Forget how it was made, and let its release expire."""
        from headwater.maintenance.tags import remove_tag

        database = self._lake.database
        if (tag := training_sets.find(database, name).tag) in history.tags(database):
            remove_tag(database, tag)
        training_sets.drop(database, name)


def _refuse_another(kept: TrainingSet, record: TrainingSet) -> None:
    if replace(kept, made_at=record.made_at, file=record.file, query=record.query) != record:
        raise UsageError(
            f"Another training set is named '{record.name}', and a model may be served with it. "
            f"Choose a new name, or first `headwater features drop {record.name}`."
        )


def _transforms(given: Mapping[str, Any] | str | PathLike[str] | None) -> Transforms:
    from headwater.project.transforms import Transforms

    if isinstance(given, str | PathLike):
        if not (path := Path(given)).is_file():
            raise UsageError(f"There is no file {path}.")
        return read_document(path.parent, path, Transforms)
    try:
        return Transforms.model_validate(given or {})
    except ValidationError as error:
        raise UsageError(f"transforms: {explain(Transforms, error.errors()[0])}") from None
