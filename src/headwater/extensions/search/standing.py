"""The factors of a score that do not depend on the text: use, trust and votes."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from math import log1p, prod

from headwater.extensions.search.results import Factor
from headwater.project.phrases import count
from headwater.state.entries import Entry
from headwater.state.votes import Vote

USE_WINDOW = timedelta(days=30)
MOST_READERS, _MOST_QUERIES = 10, 1000
_FOR_QUERIES, _FOR_READERS, _WHILE_NEW = 0.4, 0.1, 0.3
_NEW_FOR, _FADES_OVER = timedelta(days=14), timedelta(days=16)
_UNDESCRIBED, _FRESH, _OVERDUE, _PASSING, _FAILING, _DEPRECATED = 0.92, 1.02, 0.88, 1.02, 0.88, 0.7
_FOR_VOTES, _HALF_AT_VOTES, _CLICK, _MOST_CLICKS, _VOTES_HALVE = 0.5, 3, 0.15, 3, timedelta(days=90)
_NO_VOTES = Factor("votes", 1, ("none for these words",))


def use(entry: Entry, queries: int, readers: int, now: datetime) -> Factor:
    lift = _FOR_QUERIES * _share(queries, _MOST_QUERIES) + _FOR_READERS * _share(readers, MOST_READERS)
    reasons = [f"{queries:,} {'query' if queries == 1 else 'queries'} in {USE_WINDOW.days} days"]
    if readers:
        reasons.append(f"{count(readers, 'reader')}{' or more' * (readers == MOST_READERS)} downstream")
    if entry.created:
        newness = min(1, 1 - (now - _aware(entry.created) - _NEW_FOR) / _FADES_OVER)
        if _WHILE_NEW * newness > lift:
            lift = _WHILE_NEW * newness
            reasons.append("it is new, so counts as well used")
    return Factor("use", 1 + lift, tuple(reasons))


def trust(entry: Entry, now: datetime) -> Factor:
    signs = {"described": 1.0} if entry.description else {"not described": _UNDESCRIBED}
    if entry.fresh_until:
        signs |= {"overdue": _OVERDUE} if is_overdue(entry, now) else {"fresh": _FRESH}
    if entry.passing is not None:
        signs |= {"passing its gates": _PASSING} if entry.passing else {"failing its gates": _FAILING}
    if "deprecated" in entry.tags or entry.description.lower().startswith("deprecated"):
        signs["deprecated"] = _DEPRECATED
    return Factor("trust", prod(signs.values()), tuple(signs))


def opinion(votes: Sequence[Vote], now: datetime) -> Factor:
    """Return the factor for votes. A person's clicks add up to less than one vote, and their thumb replaces them."""
    if not votes:
        return _NO_VOTES
    total, voters = 0.0, dict.fromkeys(("up", "down", "clicked"), 0)
    for vote in votes:
        if worth := vote.thumb or _CLICK * min(vote.clicks, _MOST_CLICKS):
            total += worth * 0.5 ** (max(0, now.timestamp() - vote.at) / _VOTES_HALVE.total_seconds())
            voters[{1: "up", -1: "down", 0: "clicked"}[vote.thumb]] += 1
    reasons = tuple(f"{number:,} {what}" for what, number in voters.items() if number)
    value = 1 + _FOR_VOTES * total / (abs(total) + _HALF_AT_VOTES)
    return Factor("votes", value, reasons or _NO_VOTES.reasons)


def is_overdue(entry: Entry, now: datetime) -> bool:
    return entry.fresh_until is not None and _aware(entry.fresh_until) < now


def _share(number: int, most: int) -> float:
    return log1p(min(number, most)) / log1p(most)


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
