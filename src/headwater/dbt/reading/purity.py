"""Keeps templates to the parts of dbt's context that are the same in every run of an unchanged project.

What is not listed here is refused, so a new member of dbt's context costs time, and never gives stale SQL.
"""

import random
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Any, NoReturn

from dbt.adapters.base.column import Column
from dbt.adapters.base.relation import BaseRelation
from jinja2.sandbox import modifies_known_mutable

from headwater._compat.dbt import rendering

_NAMES = {
    *("ref", "source", "this", "config", "var", "adapter", "api", "exceptions", "return", "execute"),
    *("project_name", "dbt_version", "database", "schema", "_dbt_generic_test_kwargs"),
    *("fromjson", "tojson", "fromyaml", "toyaml", "set", "set_strict", "zip", "zip_strict", "local_md5"),
    *("range", "dict", "namespace", "cycler", "joiner"),
}
# The mappings of which only some keys may be read. `target` also has the profile's settings, which may be secret.
_KEYS = {
    "target": ("name", "type", "schema", "database", "profile_name"),
    "builtins": ("ref", "source", "config", "var"),
    "modules": ("re",),
    "flags": ("STORE_FAILURES", "FULL_REFRESH", "WHICH"),
}
_ATTRIBUTES: dict[type, Collection[str]] = {
    rendering.ADAPTER: ("dispatch", "quote", "type"),
    rendering.CONFIG: ("get", "require", "meta_get", "meta_require"),
    rendering.VAR: ("has_var",),
}
_DATA = (BaseRelation, Column, rendering.RELATIONS)
_CLOCKS = ("now", "today", "utcnow", "astimezone", "timestamp", "fromtimestamp")  # or the machine's time zone
_MODULES_OF_DATA = ("builtins", "re", "jinja2")


class Impure(Exception):
    """Raised when a template reaches for something that may differ from run to run."""


class Restricted(Mapping[str, Any]):
    """A mapping that gives out the entries that it is made with. Any other use raises Impure."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries = entries

    def __getitem__(self, key: str) -> Any:
        return self._entries[key] if key in self._entries else self._refuse()

    def _refuse(self, *_: object) -> NoReturn:
        raise Impure

    __iter__ = __len__ = __repr__ = __eq__ = _refuse


class Purity:
    """Holds a project's templates to what is pure. `variables` are its vars, and `packages` those that have macros."""

    def __init__(self, variables: Mapping[str, Any], packages: Collection[str]) -> None:
        self._variables, self._packages = variables, packages

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Make each template that is rendered in the block raise, unless it is pure."""
        shared = set(_identities(self._variables))

        def check_attribute(owner: Any, name: str) -> None:
            # dbt gives every node the same list for a var, so a change to it would reach those compiled later.
            # The same goes for a package's macros.
            is_shared = id(owner) in shared or _are_macros(owner)
            if not _is_pure(owner, name) or (is_shared and modifies_known_mutable(owner, name)):
                raise Impure(name)

        with rendering.watching_templates(self._look_up, check_attribute):
            yield

    def _look_up(self, name: str, value: Any) -> Any:
        if isinstance(value, rendering.MACRO) or name in _NAMES:
            return value
        if name in _KEYS:
            entries = value if isinstance(value, Mapping) else vars(value)
            return Restricted({key: entries[key] for key in _KEYS[name]})
        if name in self._packages and _are_macros(value):
            return value
        raise Impure(name)


@contextmanager
def without_chance() -> Iterator[None]:
    """Raise Impure if the block draws a random number, as Jinja's `random` filter does."""
    before = random.getstate()
    yield
    if random.getstate() != before:
        raise Impure("random")


def _is_pure(owner: Any, name: str) -> bool:
    if isinstance(owner, _DATA):
        return name not in ("event_time_filter", "to_dict")  # they hold the batch's bounds
    if isinstance(owner, date):  # a var or a setting
        return name not in _CLOCKS
    if isinstance(owner, Restricted) or type(owner).__module__.partition(".")[0] in _MODULES_OF_DATA:
        return True
    return any(isinstance(owner, kind) and name in names for kind, names in _ATTRIBUTES.items())


def _are_macros(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(next(iter(value.values()), None), rendering.MACRO)


def _identities(value: Any) -> Iterator[int]:
    """Yield the ids of the lists and dictionaries that make up a value."""
    if isinstance(value, list | dict):
        yield id(value)
        for each in value.values() if isinstance(value, dict) else value:
            yield from _identities(each)
