"""Writes W3C PROV-JSON."""

from typing import Any
from urllib.parse import quote

PREFIX, NAMESPACE = "hw", "urn:headwater:"


class Prov:
    """A PROV document under construction.

    Ids may be any text. Repeated statements are merged, and a relation declares its own ends.
    """

    def __init__(self) -> None:
        self._elements: dict[str, dict[str, dict[str, Any]]] = {"entity": {}, "activity": {}}
        self._relations: dict[str, dict[tuple[tuple[str, str], ...], None]] = {}

    def entity(self, id: str, /, **attributes: object) -> None:
        self._declare("entity", id, attributes)

    def activity(self, id: str, /, **attributes: object) -> None:
        self._declare("activity", id, attributes)

    def used(self, activity: str, entity: str) -> None:
        self._relate("used", activity, entity=entity)

    def generated(self, entity: str, activity: str) -> None:
        self._relate("wasGeneratedBy", activity, entity=entity)

    def derived(self, entity: str, source: str, activity: str) -> None:
        self._relate("wasDerivedFrom", activity, generatedEntity=entity, usedEntity=source)

    def invalidated(self, entity: str, activity: str) -> None:
        self._relate("wasInvalidatedBy", activity, entity=entity)

    def document(self) -> dict[str, Any]:
        relations = {
            kind: {f"_:{kind}{number}": dict(ends) for number, ends in enumerate(found, 1)}
            for kind, found in self._relations.items()
        }
        elements = {kind: dict(found) for kind, found in self._elements.items() if found}
        return {"prefix": {PREFIX: NAMESPACE}, **elements, **relations}

    def _declare(self, kind: str, id: str, attributes: dict[str, object]) -> str:
        name = _qualified(id)
        self._elements[kind].setdefault(name, {}).update(
            ("prov:label" if key == "label" else _qualified(key), _value(value))
            for key, value in attributes.items()
            if value is not None and not (isinstance(value, list | tuple) and not value)
        )
        return name

    def _relate(self, kind: str, activity: str, **entities: str) -> None:
        ends = [(f"prov:{role}", self._declare("entity", id, {})) for role, id in entities.items()]
        ends.append(("prov:activity", self._declare("activity", activity, {})))
        self._relations.setdefault(kind, {})[tuple(ends)] = None


def _qualified(text: str) -> str:
    return f"{PREFIX}:{quote(text, safe='/')}"


def _value(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_value(item) for item in value]
    is_json = isinstance(value, str | int) or (isinstance(value, float) and value - value == 0)
    return value if is_json else str(value)
