"""Diagnoses and profiles, without the values that the caller may not see."""

from dataclasses import replace
from datetime import date

from headwater.access.diagnoses import screen_cause, screen_diagnosis
from headwater.api.session import Session
from headwater.diagnose.causes import Cause
from headwater.diagnose.diagnosis import Diagnosis, diagnose
from headwater.diagnose.likely_cause import cause_of
from headwater.project.intervals import Interval
from headwater.state.outcomes import Outcome
from headwater.state.profiles import Profile, Profiles


def find_causes(session: Session, target: str, day: date, release: int | None, days: int | None) -> Diagnosis:
    found = diagnose(session.lake, target, day, release and session.release_number(release), days)
    return screen_diagnosis(session.access(), found)


def cause(session: Session, held: Outcome) -> Cause | None:
    found = cause_of(session.lake, held)
    return found and screen_cause(session.access(), found)


def profile(session: Session, table: str, day: date) -> Profile | None:
    keys = [
        partition.profile
        for partition in session.published().read(table, Interval.of(day))
        if partition.profile
    ]
    for found in Profiles(session.lake.database).get(keys):
        masked = session.access().masked(table, found.columns)
        columns = {n: c.without_values() if n in masked else c for n, c in found.columns.items()}
        return replace(found, columns=columns, segments={})
    return None
