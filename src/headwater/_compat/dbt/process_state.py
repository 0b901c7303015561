"""Changes what dbt keeps in globals: its flags, its clock and its locks."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from multiprocessing import get_context
from unittest.mock import patch

from dbt import tracking
from dbt.adapters.base.impl import DEFAULT_BASE_BEHAVIOR_FLAGS
from dbt.context import base
from dbt.flags import get_flags
from dbt.mp_context import get_mp_context


def set_flag(name: str, value: object) -> None:
    """Set one of the running command's flags, which dbt freezes."""
    object.__setattr__(get_flags(), name, value)


@contextmanager
def restoring_behavior_flags() -> Iterator[None]:
    """Undo the additions that each new adapter makes to a global list, which would slow a long-lived process."""
    before = list(DEFAULT_BASE_BEHAVIOR_FLAGS)
    try:
        yield
    finally:
        DEFAULT_BASE_BEHAVIOR_FLAGS[:] = before


@contextmanager
def template_clock(started_at: datetime, classes: Mapping[str, type]) -> Iterator[None]:
    """Give templates this `run_started_at`, and these classes in `modules.datetime`."""
    module = {**base.get_datetime_module_context(), **classes}
    with (
        patch.object(tracking.active_user, "run_started_at", started_at),
        patch.object(base, "get_datetime_module_context", module.copy),
    ):
        yield


def unnamed_locks() -> AbstractContextManager[object]:
    """Make dbt create its locks without names.

    Python starts a process to watch named semaphores, and that process ends each Airflow task with a warning.
    """
    return patch.object(get_mp_context(), "get_context", lambda: get_context("fork"))
