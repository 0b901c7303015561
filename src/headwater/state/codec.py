"""Typed records to and from JSON."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


_ADAPTERS: dict[type, TypeAdapter[Any]] = {}


def adapter_for(kind: type) -> TypeAdapter[Any]:
    if kind not in _ADAPTERS:
        _ADAPTERS[kind] = TypeAdapter(kind)
    return _ADAPTERS[kind]


def dump(record: object) -> str:
    """Return a record as JSON. Fields at their default are left out, so a default is part of the stored format."""
    return adapter_for(record.__class__).dump_json(record, exclude_defaults=True).decode()


def load(kind: type[T], body: str | bytes) -> T:
    record: T = adapter_for(kind).validate_json(body)
    return record


def load_each(kind: type[T], bodies: Iterable[str | bytes]) -> list[T]:
    return list(map(adapter_for(kind).validator.validate_json, bodies))


def plain(record: object) -> Any:
    """Return the record as dictionaries, lists and scalars."""
    return adapter_for(record.__class__).dump_python(record, mode="json")
