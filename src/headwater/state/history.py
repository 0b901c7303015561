"""Which releases are kept, their tags, and the release that a number, a tag or a time stands for."""

import re
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from headwater.project.errors import UsageError, suggest
from headwater.state import releases, schema
from headwater.state.database import Database

Version = int | str | date  # a release's number or tag, "latest", or a time

_RELEASES, _TAGS = schema.releases.c, schema.tags.c
TAG = re.compile(r"[A-Za-z][\w.-]{0,99}", re.ASCII)
LATEST = "latest"


def resolve(database: Database, version: Version, timezone: str) -> int:
    """Return the number of the release that a version stands for. Raises UsageError unless it is kept.

    A time with no offset is in `timezone`, and a day means its end.
    """
    latest, text = releases.latest_number(database), str(version).strip()
    if not latest:
        raise UsageError(releases.NOTHING_PUBLISHED)
    if text == LATEST:
        return latest
    if re.fullmatch(r"[0-9]{1,50}", text):
        number = int(text)
    elif TAG.fullmatch(text):
        number = tagged(database, text)
    else:
        number = _standing_at(database, _moment(text, timezone))
    if not 0 < number <= latest:
        raise UsageError(f"There is no release {number}. The latest is {latest}.")
    if (nearest := first_kept_from(database, number)) != number:
        raise UsageError(f"Release {number} has expired. The next that is kept is {nearest}.")
    return number


def first_kept_from(database: Database, number: int) -> int:
    query = sa.select(_RELEASES.number).where(_RELEASES.number >= number, ~_RELEASES.expired)
    return next((row.number for row in database.rows(query.order_by(_RELEASES.number).limit(1))), number)


def is_kept(database: Database, number: int) -> bool:
    return first_kept_from(database, number) == number


def kept(database: Database) -> dict[int, float | None]:
    """Return the kept releases in order, each with the time when the next was published, or None for the latest."""
    following = schema.releases.alias().c
    replaced = (
        sa.select(following.published).where(following.number == _RELEASES.number + 1).scalar_subquery()
    )
    query = sa.select(_RELEASES.number, replaced).where(~_RELEASES.expired).order_by(_RELEASES.number)
    return {row[0]: row[1] for row in database.rows(query)}


def tags(database: Database) -> dict[str, int]:
    return {row.name: row.release for row in database.rows(sa.select(schema.tags).order_by(_TAGS.name))}


def tagged(database: Database, name: str) -> int:
    known = tags(database)
    if name not in known:
        raise UsageError(f"No release is tagged '{name}'.{suggest(name, known)}")
    return known[name]


def _moment(text: str, timezone: str) -> datetime:
    try:
        is_day = re.fullmatch(r"\d{4}-\d\d-\d\d", text)
        moment = (
            datetime.combine(date.fromisoformat(text), time.max) if is_day else datetime.fromisoformat(text)
        )
    except ValueError:
        raise UsageError(
            f"'{text}' is not a release, a tag or a time. Write one as 12, year-end or 2026-03-02T06:00."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))


def _standing_at(database: Database, moment: datetime) -> int:
    # Times are shown to the second, so one that was copied from the log must find its own release.
    until = moment.replace(microsecond=moment.microsecond or 999_999).timestamp()
    ((number,),) = database.rows(sa.select(sa.func.max(_RELEASES.number)).where(_RELEASES.published <= until))
    if number is None:
        ((first,),) = database.rows(sa.select(sa.func.min(_RELEASES.published)))
        began = datetime.fromtimestamp(first, UTC)
        raise UsageError(
            f"Nothing was published by {moment}. The first release is of {began:%Y-%m-%d %H:%M:%S} UTC."
        )
    return int(number)
