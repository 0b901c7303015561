"""Compiles dbt's serialisers ahead of their use. dbt has mashumaro write each one when it is first called."""

from collections.abc import Iterator
from contextlib import suppress

from dbt.contracts.graph.manifest import Manifest
from dbt_common.dataclass_schema import dbtClassMixin


def compile_serialisers() -> None:
    """Compile those of every dbt class that is imported. Compiling one can add others, for the types of its fields."""
    tried: set[tuple[type, str]] = set()
    while pending := [method for method in uncompiled() if method not in tried]:
        tried.update(pending)
        for kind, name in pending:
            with suppress(Exception):  # it is compiled first, and then fails on the empty value
                getattr(kind, name)(None if "_from_" in name else object.__new__(kind))


def uncompiled() -> Iterator[tuple[type, str]]:
    """Yield the class and name of each method that would compile itself if called."""
    kinds: list[type] = [dbtClassMixin, Manifest]
    for kind in kinds:
        kinds += [below for below in kind.__subclasses__() if below not in kinds]
        for name, method in vars(kind).items():
            code = getattr(getattr(method, "__func__", method), "__code__", None)
            is_used = kind is Manifest or "_dict" in name  # only a whole manifest is ever MessagePack
            if is_used and name.startswith("__mashumaro_") and code and "CodeBuilder" in code.co_names:
                yield kind, name
