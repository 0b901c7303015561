"""Drift monitors' verdicts on each period. They hold counts and statistics, and no value from the data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database, insert_missing, take_turns

Kind = Literal["none", "covariate", "label", "concept", "unknown"]


@dataclass(frozen=True)
class Shift:
    """How far a distribution moved, in standard deviations."""

    size: float
    moved: bool  # by more than the tolerance, and than chance
    feature: str | None = None  # along which it moved most


@dataclass(frozen=True)
class FeatureShift:
    """How far one feature moved, by its population stability index."""

    feature: str
    psi: float
    moved: bool


AS_GOOD_AS_ALL = 0.02  # with no more than this share of labels outstanding, they count as all in


@dataclass(frozen=True)
class Judgement:
    """Which kind of drift a period shows, and the shifts behind that conclusion."""

    drift: Kind
    # Whether the labels that are in can say if the outcome has drifted. Until then, only the inputs are judged.
    decided: bool = False
    selective: bool = False  # labels are outstanding, and the rows that have theirs are unlike the rest
    outstanding: float = 1  # of the labels that the reference leads one to expect
    inputs: Shift | None = None  # P(x)
    outcome: Shift | None = None  # P(y)
    relation: Shift | None = None  # P(y|x)
    features: tuple[FeatureShift, ...] = ()  # the farthest first


@dataclass(frozen=True)
class Revision:
    """An earlier verdict on a period, which later data replaced."""

    release: int
    labels: int
    drift: Kind


@dataclass(frozen=True)
class MonitorVerdict:
    """A monitor's verdict on the period from `first` to `last`, with the model's metrics."""

    first: date
    last: date
    through: date  # the last of its days that had been logged
    reference: tuple[date, date]
    release: int
    rows: int
    labels: int
    judgement: Judgement
    metrics: dict[str, float]
    reference_metrics: dict[str, float]
    earlier: tuple[Revision, ...] = ()  # the verdicts that it has replaced
    subject: str = ""  # the monitor's `subject` when the verdict was made
    files: str = ""  # This and `content` are digests of its inputs. It stands while either is unchanged.
    content: str = ""


_VERDICTS, _SIGNALS = schema.verdicts, schema.retraining_signals


def stored(database: Database, monitor: str) -> list[MonitorVerdict]:
    query = sa.select(_VERDICTS.c.body).where(_VERDICTS.c.monitor == monitor).order_by(_VERDICTS.c.day)
    return database.records(MonitorVerdict, query)


def store(database: Database, monitor: str, new: Sequence[MonitorVerdict], dropped: Collection[date]) -> None:
    days = [*dropped, *(verdict.first for verdict in new)]
    rows = [{"monitor": monitor, "day": verdict.first, "body": codec.dump(verdict)} for verdict in new]
    if days:
        with database.transaction() as connection:
            take_turns(connection, "verdicts")
            connection.execute(
                sa.delete(_VERDICTS).where(_VERDICTS.c.monitor == monitor, _VERDICTS.c.day.in_(days))
            )
            insert_missing(connection, _VERDICTS, rows)


def signalled(database: Database, monitor: str) -> dict[date, str]:
    """Return the periods whose episode has been signalled, and by whom."""
    query = sa.select(_SIGNALS.c.day, _SIGNALS.c.sender).where(_SIGNALS.c.monitor == monitor)
    return {row.day: row.sender for row in database.rows(query)}


def claim(database: Database, monitor: str, periods: Sequence[date], sender: str) -> bool:
    """Return whether this sender is the one to signal retraining for an episode of drift.

    All the episode's periods are marked, since a revision may drop any of them.
    """
    with database.locks.hold("retraining-signals"):
        earlier = signalled(database, monitor)
        owner = next((earlier[day] for day in periods if day in earlier), sender)
        database.add_missing(_SIGNALS, [{"monitor": monitor, "day": day, "sender": owner} for day in periods])
    return owner == sender
