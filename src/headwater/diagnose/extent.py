"""How long a fault went on after the day that was asked about."""

from datetime import date

from headwater.diagnose.ranking import Suspect
from headwater.diagnose.segment_search import follow_segment
from headwater.diagnose.signals import Signals
from headwater.diagnose.timelines import MeasureTimelines, Observation
from headwater.project.days import OPEN_END, is_day, shift
from headwater.state import partitions

_DAYS_AHEAD = 14


def last_day(timelines: MeasureTimelines, signals: Signals, suspect: Suspect) -> date:
    """Return the last day that has the suspect's fault, so that a repair leaves none of them wrong."""
    (table, column), anomaly = suspect.node, suspect.anomaly
    day, last, ahead = timelines.day, anomaly.last, _DAYS_AHEAD
    until = _end(signals, last, day)
    # An anomaly ends only after two normal days, so look further ahead until there are two.
    while (
        sum(_has_rows(observation) for observation in signals.observations[last + 1 :]) < 2 and day < OPEN_END
    ):
        published = partitions.days(timelines.lake.database, timelines.release, table)
        day = shift(
            max(day, min((later for later in published if day < later and is_day(later)), default=day)), ahead
        )
        observations = timelines.through(day).of(table)
        if not observations or observations[-1].day <= signals.observations[-1].day:
            break
        signals, ahead = Signals(observations).detect([column] if column else []), 4 * ahead
        if anomaly.change and anomaly.segment and anomaly.segment.share_of_change is None:
            last = follow_segment(timelines.lake, signals, anomaly.change, anomaly.segment)
        else:
            anomalies = signals.edits(column) if suspect.kind == "code" else signals.anomalies(column)
            last = max(
                (same.last for same in anomalies if observations[same.first].day == suspect.since),
                default=last,
            )
        until = max(until, _end(signals, last, timelines.day))
    return until


def _has_rows(observation: Observation) -> bool:
    return bool(observation.profile and observation.profile.rows)


def _end(signals: Signals, last: int, asked: date) -> date:
    """Return an anomaly's last day. A version of a table that is not daily lasts until the next version."""
    is_standing = not signals.daily and last == len(signals.observations) - 1
    return max(asked, signals.observations[last].day) if is_standing else signals.observations[last].day
