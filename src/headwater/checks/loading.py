"""Imports GX without the libraries that only one or two of its expectations use, which take a third of its time."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_SELDOM_USED = ("scipy.stats", "altair", "boto3")


class _Deferred(ModuleType):
    """A placeholder for a module, which imports the real one when an attribute is first asked for."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__path__", "__version__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def import_gx() -> None:
    """Import Great Expectations, putting off the libraries that it seldom uses."""
    deferred = [_Deferred(name) for name in _SELDOM_USED if name not in sys.modules and find_spec(name)]
    sys.modules.update({module.__name__: module for module in deferred})
    log = logging.getLogger("great_expectations")
    level = log.level
    log.setLevel(logging.ERROR)  # or it fills an Airflow task's log with 250 lines about its own classes
    try:
        import_module("great_expectations")
    finally:
        log.setLevel(level)
        for module in deferred:
            if sys.modules.get(module.__name__) is module:
                del sys.modules[module.__name__]
