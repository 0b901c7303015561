"""Sends alerts about held days and late sources, through Airflow's notifiers."""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import get_current_context

from headwater.airflow.messages import explain_incidents

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.state.outcomes import Outcome

log = logging.getLogger("airflow.task.headwater")

Notifier = Callable[[Any], None]


def alert(notifiers: Sequence[Notifier], event: Literal["held", "late"], pipeline: str, message: str) -> bool:
    """Call each notifier, and return whether any succeeded."""
    details = {
        "event": event,
        "pipeline": pipeline,
        "summary": message.partition("\n")[0],
        "message": message,
    }
    is_sent = False
    for notifier in notifiers:
        try:
            # A notifier renders its templates in place, so a second call would run the data's text as one.
            deepcopy(notifier)({**get_current_context(), "headwater": details})
            is_sent = True
        except Exception:
            log.exception("The notifier %s failed.", type(notifier).__name__)
    return is_sent


def alert_of_held_days(
    project: "Project", pipeline: str, days: Sequence["Outcome"], notifiers: Sequence[Notifier]
) -> None:
    """Send one alert for the incidents that a run opened. A day that joins a known one sends none."""
    if notifiers and (held := [outcome.day for outcome in days if outcome.status == "held"]):
        project.tell_once(
            pipeline,
            held,
            lambda new: alert(notifiers, "held", pipeline, explain_incidents(project, new, days)),
        )
