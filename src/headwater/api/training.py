"""Makes, rebuilds and drops training sets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from headwater.api.session import Session
from headwater.api.training_rows import TrainingRows
from headwater.extensions.features.requests import load_requests
from headwater.extensions.features.training import fitted_for, make, remake
from headwater.extensions.features.transform_spec import Transforms
from headwater.extensions.features.views import named, published_views
from headwater.lineage.tags import Tags
from headwater.maintenance.tags import add_tag, remove_tag
from headwater.project.documents import explain, read_document
from headwater.project.errors import UsageError
from headwater.state import history, training_sets
from headwater.state.database import Database
from headwater.state.history import TAG, Version
from headwater.state.training_sets import TrainingSet

_LONGEST_NAME = 80


def make_set(
    session: Session,
    views: Sequence[str],
    requests: Any,
    *,
    at: str,
    query: str | None,
    as_of: Version,
    name: str | None,
    transforms: Mapping[str, Any] | str | PathLike[str] | None,
    fitted: str | None,
    out: str | PathLike[str] | None,
) -> TrainingRows:
    """Join the requests to the views, record the set, and tag its release so that it is kept."""
    settings, database = session.settings, session.lake.database
    if name is not None and not (TAG.fullmatch(name) and len(name) <= _LONGEST_NAME):
        raise UsageError(
            f"Name a set with a letter, then up to {_LONGEST_NAME - 1} letters, digits and . _ -"
        )
    if transforms is not None and fitted:
        raise UsageError("Give transforms to fit, or a set whose fitted ones to use, not both.")
    given = training_sets.find(database, fitted) if fitted else _transforms(transforms)
    draft = session.published(as_of)
    chosen = named(published_views(draft, settings.timezone), views)
    asked = load_requests(draft, chosen, requests, query)
    steps = fitted_for(given, asked) if isinstance(given, TrainingSet) else given
    made = make(draft, chosen, asked, at, steps, Tags(settings, database))
    record = replace(made.record, name=name or made.record.name)
    if out is not None:
        _refuse_another(training_sets.lookup(database, record.name) or record, record)
        TrainingRows(settings, session.lake, made, asked.file).write(out)
    kept = training_sets.keep(database, record)
    _refuse_another(kept, record)
    add_tag(database, kept.tag, kept.release, settings.timezone)
    return TrainingRows(settings, session.lake, replace(made, record=kept), asked.file)


def rebuild_set(session: Session, name: str, requests: Any) -> TrainingRows:
    record = training_sets.find(session.lake.database, name)
    if requests is None and not (record.file or record.query):
        raise UsageError(f"{name} was made from a frame, which is not kept. Give the same requests again.")
    draft = session.published(record.release)
    views = named(published_views(draft, record.timezone), record.views)
    given = (record.file, record.query) if requests is None else (requests, None)
    asked = load_requests(draft, views, *given)
    made = remake(draft, views, asked, record, Tags(session.settings, session.lake.database))
    return TrainingRows(session.settings, session.lake, made, asked.file)


def drop_set(database: Database, name: str) -> None:
    if (tag := training_sets.find(database, name).tag) in history.tags(database):
        remove_tag(database, tag)
    training_sets.drop(database, name)


def _refuse_another(kept: TrainingSet, record: TrainingSet) -> None:
    """Raise an error if the set already kept under this name is a different set."""
    if replace(kept, made_at=record.made_at, file=record.file, query=record.query) != record:
        raise UsageError(
            f"Another training set is named '{record.name}', and a model may be served with it. "
            f"Choose a new name, or first `headwater features drop {record.name}`."
        )


def _transforms(given: Mapping[str, Any] | str | PathLike[str] | None) -> Transforms:
    if isinstance(given, str | PathLike):
        if not (path := Path(given)).is_file():
            raise UsageError(f"There is no file {path}.")
        return read_document(path.parent, path, Transforms)
    try:
        return Transforms.model_validate(given or {})
    except ValidationError as error:
        raise UsageError(f"transforms: {explain(Transforms, error.errors()[0])}") from None
