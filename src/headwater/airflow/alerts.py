"""Tells people of held days and late sources, through Airflow's notifiers."""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, Literal

from airflow.sdk import get_current_context

log = logging.getLogger("airflow.task.headwater")

Notifier = Callable[[Any], None]


def alert(notifiers: Sequence[Notifier], event: Literal["held", "late"], pipeline: str, message: str) -> None:
    details = {
        "event": event,
        "pipeline": pipeline,
        "summary": message.partition("\n")[0],
        "message": message,
    }
    for notifier in notifiers:
        try:
            # A notifier renders its templates in place, so a second call would run the data's text as one.
            deepcopy(notifier)({**get_current_context(), "headwater": details})
        except Exception:
            log.exception("The notifier %s failed.", type(notifier).__name__)
