"""How long a fault went on after the day that was asked about."""

from datetime import date

from headwater.diagnose.closer_look import follow_segment
from headwater.diagnose.ranking import Suspect
from headwater.diagnose.signals import Signals
from headwater.diagnose.timelines import MeasureTimelines, Moment
from headwater.project.days import ALL_DAYS, shift
from headwater.state import partitions

_DAYS_AHEAD = 14


def last_day(timelines: MeasureTimelines, signals: Signals, suspect: Suspect) -> date:
    """Return the last day that has the suspect's fault, so that a repair leaves none of them wrong."""
    (table, column), spell = suspect.node, suspect.spell
    day, last, ahead = timelines.day, spell.last, _DAYS_AHEAD
    until = _end(signals, last, day)
    # An anomaly ends only after two normal days, so look further ahead until there are two.
    while sum(_has_rows(moment) for moment in signals.moments[last + 1 :]) < 2 and day < ALL_DAYS:
        published = partitions.days(timelines.lake.database, timelines.release, table)
        day = shift(
            max(day, min((later for later in published if day < later < ALL_DAYS), default=day)), ahead
        )
        moments = timelines.through(day).of(table)
        if not moments or moments[-1].day <= signals.moments[-1].day:
            break
        signals, ahead = Signals(moments, [column] if column else []), 4 * ahead
        if spell.change and spell.segment and spell.segment.share_of_change is None:
            last = follow_segment(timelines.lake, signals, spell.change, spell.segment)
        else:
            spells = signals.edits(column) if suspect.kind == "code" else signals.spells(column)
            last = max(
                (same.last for same in spells if moments[same.first].day == suspect.since), default=last
            )
        until = max(until, _end(signals, last, timelines.day))
    return until


def _has_rows(moment: Moment) -> bool:
    return bool(moment.profile and moment.profile.rows)


def _end(signals: Signals, last: int, asked: date) -> date:
    """Return an anomaly's last day. A version of a table that is not daily lasts until the next version."""
    is_standing = not signals.daily and last == len(signals.moments) - 1
    return max(asked, signals.moments[last].day) if is_standing else signals.moments[last].day
