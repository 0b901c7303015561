"""Remembers which incidents people have been told of, so that each pages them once."""

from collections.abc import Callable, Collection, Sequence
from datetime import date

from headwater.holds.incidents import Incident, open_incidents, touching
from headwater.holds.review import review_id
from headwater.project.code import digest
from headwater.state import documents, outcomes
from headwater.state.database import Database

Tell = Callable[[Sequence[Incident]], bool]


def tell_once(database: Database, pipeline: str, days: Collection[date], tell: Tell) -> None:
    """Hand `tell` those of the days' incidents of which no day has been told. It returns whether anyone was reached.

    Every day of a told incident is marked, so that it stays told when its first days are settled.
    """
    with database.locks.hold(f"alerts-{digest(pipeline)}"):
        incidents = touching(open_incidents(database, pipeline), days)
        # The same fault on a day that was published in between is news again.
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
