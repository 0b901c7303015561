"""Reads the facets of other producers' datasets and jobs. A malformed facet is ignored."""

from collections.abc import Iterator
from typing import Any

from headwater.extensions.search.catalog.texts import plain
from headwater.state.entries import Entry, EntryColumn, EntryKind

_MOST_COLUMNS = 10_000
_DEEPEST = 8


def described(name: str, kind: EntryKind, subject: object) -> Entry:
    """Return the entry for a dataset or job, given as JSON. Its SQL, source code and statistics are never read."""
    facets = _at(subject, "facets")
    owners = (plain(_at(owner, "name")) for owner in _list(facets, "ownership", "owners"))
    tags = [(plain(_at(tag, "field")), _tag(tag)) for tag in _list(facets, "tags", "tags")]
    checks = [
        _at(check, "success")
        for holder in (facets, _at(subject, "inputFacets"))
        for check in _list(holder, "dataQualityAssertions", "assertions")
    ]
    columns = {
        path: EntryColumn(path, kind, description, tuple(tag for on, tag in tags if tag and on == path))
        for path, kind, description in _fields(_at(facets, "schema"), "", _DEEPEST)
    }
    return Entry(
        name,
        EntryKind.DAG if _at(facets, "jobType", "jobType") == "DAG" and kind is EntryKind.JOB else kind,
        description=plain(_at(facets, "documentation", "description")),
        owner=", ".join(filter(None, owners)),
        tags=tuple(tag for on, tag in tags if tag and not on),
        columns=tuple(columns.values())[:_MOST_COLUMNS],
        passing=False not in checks if checks else None,
    )


def is_dropped(dataset: object) -> bool:
    return bool(_at(dataset, "facets", "lifecycleStateChange", "lifecycleStateChange") == "DROP")


def earlier_name(dataset: object) -> object:
    """Return the previous identifier of a renamed dataset, or None."""
    change = _at(dataset, "facets", "lifecycleStateChange")
    return _at(change, "previousIdentifier") if _at(change, "lifecycleStateChange") == "RENAME" else None


def _fields(holder: object, prefix: str, depth: int) -> Iterator[tuple[str, str, str]]:
    for field in _list(holder, "fields") if depth else ():
        if name := plain(_at(field, "name")):
            yield prefix + name, plain(_at(field, "type")), plain(_at(field, "description"))
            yield from _fields(field, f"{prefix}{name}.", depth - 1)


def _tag(tag: object) -> str:
    key, value = plain(_at(tag, "key")), plain(_at(tag, "value"))
    return key if not key or value.lower() in ("", "true", key.lower()) else f"{key}={value}"


def _at(document: Any, *path: str) -> Any:
    for step in path:
        document = document.get(step) if isinstance(document, dict) and not document.get("_deleted") else None
    return document


def _list(document: object, *path: str) -> list[object]:
    return found if isinstance(found := _at(document, *path), list) else []
