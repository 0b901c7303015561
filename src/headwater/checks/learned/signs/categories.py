"""The `categories` check: a column's familiar values under new names or spellings."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.shares import Share
from headwater.checks.learned.spellings import folded, original_of
from headwater.checks.learned.statistics import Floats, middle

# With fewer rows than this in all its baseline, a column has not shown which values it takes.
_FEWEST_ROWS_SEEN = 50
_MOST_COMPARED = 12


class NewValues:
    """The values that a column has for the first time, and how often it has had new ones. Values go by their keys."""

    def __init__(self, history: ProfileHistory, series: Series) -> None:
        self.history, self.series = history, series

    @cached_property
    def _days_with(self) -> Counter[str]:
        return Counter(chain.from_iterable(column.top for column in self.series.filled))

    @cached_property
    def new(self) -> list[str]:
        """Today's values that no earlier day has. An approved day counts, though it is no part of the baseline."""
        name, unseen = self.series.name, list(self.series.now.top)
        for profile in reversed(self.history.earlier):
            if unseen and (column := profile.columns.get(name)):
                unseen = [key for key in unseen if key not in column.top]
        return unseen

    @cached_property
    def gone(self) -> list[str]:
        """The values of each of the last three days that today lacks."""
        now, recent = self.series.now, self.series.filled[-3:]
        return [key for key in recent[-1].top if key not in now.top and all(key in c.top for c in recent)]

    @property
    def share_lost(self) -> float:
        """The usual share of rows of those values that have gone and were there nearly every day."""
        past = self.series.filled
        dependable = (key for key in self.gone if self._days_with[key] >= 0.9 * len(past))
        return sum(middle(np.array([c.top.get(key, 0) / c.sampled for c in past[-7:]])) for key in dependable)

    @cached_property
    def share(self) -> Share:
        """The share of rows with a new value."""
        now = self.series.now
        return Share(
            sum(now.top[key] for key in self.new), now.sampled, self._before[:, 0], self.series.sizes
        )

    @property
    def most_at_once(self) -> float:
        """The most new values that an earlier day had."""
        return float(self._before[:, 1].max())

    @cached_property
    def _before(self) -> Floats:
        """Each earlier day's rows with a new value, and how many such values it had.

        A value was new if no other day has it or, in the later half of the baseline, if no earlier day has.
        """
        seen: set[str] = set()
        counts = []
        for at, column in enumerate(self.series.filled):
            is_late = 2 * at >= len(self.series.filled)
            rows = [
                n
                for key, n in column.top.items()
                if self._days_with[key] == 1 or (is_late and key not in seen)
            ]
            counts.append((sum(rows), len(rows)))
            seen.update(column.top)
        return np.array(counts, float)


def categories(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a sign if a text column's values were dropped, renamed or respelt, or if many rows have new ones."""
    if series.now.kind != "text" or not series.has_shapes:
        return
    sign = None
    if series.now.top.keys() <= series.filled[-1].top.keys():
        sign = _dropped(series, history.context.values_read)
    # If most rows have new values on every day, they are ids or free text.
    elif _has_categories(series) and (found := NewValues(history, series)).new and found.share.usual <= 0.3:
        sign = _renamed(found, tolerance) or _respelt(found, tolerance) or _gained(found, tolerance)
    if sign:
        yield sign


def _has_categories(series: Series) -> bool:
    """Return whether a column has few enough values for its profiles to list them all, and enough rows to go by."""
    now, past = series.now, series.filled
    are_all_listed = all(len(column.top) == column.distinct for column in (now, *past))
    # Codes of another width are for the `format` check.
    are_recoded = next(iter(past[-1].patterns)).isdigit() and now.lengths.keys() - past[-1].lengths.keys()
    return are_all_listed and not are_recoded and bool(series.sizes.sum() >= _FEWEST_ROWS_SEEN)


def _dropped(series: Series, values_read: Collection[str]) -> Sign | None:
    """Return a sign if values that were there on every day have gone, though new code still reads them."""
    now, past = series.now, series.filled
    if not values_read or not series.has_history or len(now.top) < now.distinct or series.labels_the_day:
        return None
    lost = (key for key in past[-1].top if key in values_read and key not in now.top)
    if not (gone := [key for key in lost if all(key in column.top for column in past)]):
        return None
    message = (
        f"{series.name} has lost {_some(series, gone)}, which it had on each of the last {len(past)} days"
    )
    return Sign(series.name, message)


def _renamed(found: NewValues, tolerance: float) -> Sign | None:
    """Return a sign if values that were always there have gone, and new ones have taken their place."""
    series, share, gone, new = found.series, found.share, found.gone, found.new
    turnover = np.array([len(a.top.keys() - b.top.keys()) for a, b in pairwise(series.filled)], float)
    has_many_rows = 0.4 * found.share_lost < share.today < 2.5 * found.share_lost and share.surges(
        0.02, tolerance
    )
    has_many_values = min(len(gone), len(new)) >= max(
        3 + 3 * tolerance * middle(turnover), turnover.max() / 2
    )
    # Where every value has had its row on every day, one that gives way to another is plain to see.
    is_a_list = series.has_history and not turnover.any() and series.filled[-1].distinct > 2
    if not (has_many_rows or has_many_values or (is_a_list and len(gone) == len(new))):
        return None
    if series.labels_the_day and series.starts_a_month:
        return None
    message = f"{series.name} has lost {_some(series, gone)} and gained {_some(series, new)}"
    message += f", in {share.today:.0%} of rows"
    # Periods, seasons and rosters turn over by the calendar.
    if (series.labels_the_day or series.starts_a_month) and not _respelt(found, tolerance):
        return Sign(series.name, message, holds=False)
    return Sign(series.name, f"{message}, as when values are renamed or re-cased")


def _respelt(found: NewValues, tolerance: float) -> Sign | None:
    """Return a sign if new values are known ones re-cased, padded, cut or shortened."""
    series, share = found.series, found.share
    now, least = series.now, max(0.02 * tolerance, 3 * share.usual)
    known = sorted({name for column in series.filled for name in column.names.values()})
    if not known or share.count < 2 or share.today < least:
        return None
    # A profile names no rare value, and in a small day every new one is rare.
    names = now.names if now.names.keys() >= set(found.new) else found.history.texts(series.name, series.day)
    named = (key for key in found.new[:_MOST_COMPARED] if key in names)
    originals = {key: original for key in named if (original := original_of(names[key], known))}
    # Where values often arrive, one that is merely like a known one is another thing.
    if not series.has_history or share.usual > (0.02 if len(originals) > 1 else 0.001):
        originals = {key: text for key, text in originals.items() if folded(text) == folded(names[key])}
    rows = sum(now.top[key] for key in originals)
    if rows < (2 if rows > 0.08 * now.sampled else 5) or rows < least * now.sampled:
        return None
    key, original = next(iter(originals.items()))
    shown, rows = (series.show(key), now.top[key]) if series.show(key) else ("another spelling", rows)
    message = f"{series.name} has {shown} in {rows / now.sampled:.0%} of rows"
    return Sign(series.name, f"{message}, where it has always had {original!r}")


def _gained(found: NewValues, tolerance: float) -> Sign | None:
    """Return a sign for many rows with new values.

    It holds the day only if several come at once and bring no extra rows, since a real new category comes alone and
    adds rows.
    """
    series, share, days = found.series, found.share, len(found.series.filled)
    if not share.surges(0.05, tolerance) or series.labels_the_day:
        return None
    is_closed = share.usual <= 0.0015 * (days - ENOUGH_DAYS)
    are_several = len(found.new) >= (2 if days >= 3 * ENOUGH_DAYS else 3) + 2 * found.most_at_once
    have_own_rows = series.rows - series.days[-1].rows > share.count / 2 > np.ptp(series.sizes[-7:])
    holds = is_closed and are_several and not have_own_rows and not series.starts_a_month
    message = f"{series.name} has gained {_some(series, found.new)}, in {share.today:.0%} of rows"
    return Sign(series.name, message, holds)


def _some(series: Series, keys: Sequence[str]) -> str:
    """Return up to three of the values for a message, and a count of the rest."""
    names = list(filter(None, map(series.show, keys)))[:3]
    others = len(keys) - len(names)
    if not names:
        return f"{others} value{'s' * (others > 1)}"
    return ", ".join(names) + (f" and {others} more" if others else "")
