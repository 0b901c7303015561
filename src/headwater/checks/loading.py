"""Imports Great Expectations quietly."""

import logging
from importlib import import_module


def import_gx() -> None:
    """Import it without the 250 lines about its own classes with which it would fill an Airflow task's log."""
    log = logging.getLogger("great_expectations")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        import_module("great_expectations")
    finally:
        log.setLevel(level)
