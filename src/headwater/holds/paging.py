"""Alerts people once for each incident, by recording which ones they have been told of."""

from collections.abc import Callable, Collection, Sequence
from datetime import date

from headwater.holds.incidents import Incident, open_incidents, touching
from headwater.holds.review import review_id
from headwater.project.code import digest
from headwater.state import documents, outcomes
from headwater.state.database import Database

Tell = Callable[[Sequence[Incident]], bool]


def tell_once(database: Database, pipeline: str, days: Collection[date], tell: Tell) -> None:
    """Call `tell` with the incidents on these days that no one has been alerted to.

    `tell` returns whether it reached anyone. If so, every day of those incidents is marked, so that settling an
    incident's first days does not raise the alert again.
    """
    with database.locks.hold(f"alerts-{digest(pipeline)}"):
        incidents = touching(open_incidents(database, pipeline), days)
        # The same fault on a day that has been published in between gets a new alert.
        settled = outcomes.times_settled(database, pipeline, [d for found in incidents for d in found.dates])
        new, new_keys, told = list[Incident](), list[str](), list[str]()
        for incident in incidents:
            keys = [digest("told", pipeline, review_id([day]), settled[day.day]) for day in incident.days]
            if documents.recall_many(database, bool, keys):
                told += keys
            else:
                new.append(incident)
                new_keys += keys
        if new and tell(new):
            told += new_keys
        documents.remember(database, dict.fromkeys(told, True))
