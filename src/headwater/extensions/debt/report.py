"""Scores a survey of debt, worst first, after narrowing it to what one reader may see."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from headwater.extensions.debt.items import DebtItem, DebtKind
from headwater.extensions.debt.survey import DebtSurvey, SurveyedTable
from headwater.extensions.debt.unused import Unused
from headwater.project.errors import UsageError, suggest
from headwater.project.tables import quarantine_name

EXPOSURE_WEIGHT = 3  # people act on what an exposure shows
NOBODY = "nobody"  # stands for the owner of a table that has none


@dataclass(frozen=True)
class Downstream:
    """How much depends on a table. Its problems' points are weighted by this."""

    tables: int  # downstream, with the datasets that outside jobs make from them
    exposures: int


@dataclass(frozen=True)
class TableDebt:
    """One table's problems, and their weighted score."""

    name: str
    owner: str
    published: bool
    reach: Downstream
    score: int
    by_kind: dict[DebtKind, int]
    items: tuple[DebtItem, ...]


@dataclass(frozen=True)
class OwnerDebt:
    """The total debt of one owner's tables."""

    owner: str
    tables: int
    score: int
    by_kind: dict[DebtKind, int]


@dataclass(frozen=True)
class Debt:
    """A debt report: scores by kind, table and owner, and the tables that are unused."""

    release: int | None  # None while nothing is published
    score: int
    by_kind: dict[DebtKind, int]
    surveyed: int  # how many tables, with debt or without
    tables: tuple[TableDebt, ...]
    owners: tuple[OwnerDebt, ...]
    unused: tuple[Unused, ...]
    too_new: tuple[str, ...]
    unused_days: int


def narrowed(
    survey: DebtSurvey,
    sees: Callable[[str, Iterable[str]], bool],
    may_read: Callable[[str], bool],
    sees_all_rows: Callable[[str], bool] = lambda table: True,
) -> DebtSurvey:
    """Return the survey with only what a reader may see, so that no figure depends on the rest.

    `sees` takes a name and its tags.
    """
    tables: dict[str, SurveyedTable] = {}
    for table in survey.tables:
        # Until a table is built, lineage cannot bring it the tags that hide its inputs.
        is_cleared = table.published or all(name in tables for name in table.inputs)
        if is_cleared and sees(table.name, table.tags) and all(map(may_read, table.pipelines)):
            readers = tuple(name for name in table.outside_readers if sees(name, ()))
            tables[table.name] = replace(table, outside_readers=readers)
    exposures = (
        exposure
        for exposure in survey.exposures
        if sees(exposure.name, exposure.tags) and all(sees(name, ()) for name in exposure.tables)
    )
    items = (
        item
        for item in survey.items
        if item.problem != "quarantined_rows" or sees_all_rows(quarantine_name(item.table))
    )
    return replace(survey, tables=tuple(tables.values()), exposures=tuple(exposures), items=tuple(items))


def report(survey: DebtSurvey, owner: str | None = None, kinds: Collection[str] = ()) -> Debt:
    """Return a survey's scored report, optionally for one owner or some kinds of debt."""
    wanted, reach = _kinds(kinds), _reach(survey)
    chosen = {table.name: table for table in survey.tables}
    if owner is not None:
        owners = {name: (table.owner or NOBODY).casefold() for name, table in chosen.items()}
        # A misspelt owner would have no debt, and pass every check.
        if (owner := (owner or NOBODY).casefold()) not in (*owners.values(), NOBODY):
            raise UsageError(f"No table has the owner '{owner}'.{suggest(owner, set(owners.values()))}")
        chosen = {name: table for name, table in chosen.items() if owners[name] == owner}
    items = defaultdict(list)
    for item in sorted(survey.items, key=lambda item: -item.points):
        if item.table in chosen and item.kind in wanted:
            items[item.table].append(item)

    tables = []
    for name, found in items.items():
        weight = 1 + reach[name].tables + EXPOSURE_WEIGHT * reach[name].exposures
        scores = _summed({item.kind: item.points * weight} for item in found)
        table, score = chosen[name], sum(scores.values())
        tables.append(TableDebt(name, table.owner, table.published, reach[name], score, scores, tuple(found)))
    tables.sort(key=lambda table: (-table.score, table.name))
    scores = _summed(table.by_kind for table in tables)
    return Debt(
        survey.release,
        sum(scores.values()),
        scores,
        len(chosen),
        tuple(tables),
        _by_owner(tables),
        tuple(unused for unused in survey.unused if unused.table in chosen),
        tuple(name for name in survey.too_new if name in chosen),
        survey.unused_days,
    )


def _kinds(names: Collection[str]) -> set[DebtKind]:
    for name in set(names).difference(DebtKind):
        raise UsageError(f"'{name}' is not a kind of debt. The kinds are: {', '.join(DebtKind)}.")
    return set(map(DebtKind, names or DebtKind))


def _reach(survey: DebtSurvey) -> dict[str, Downstream]:
    below = {table.name: set(table.outside_readers) for table in survey.tables}
    shown = {name: {e.name for e in survey.exposures if name in e.tables} for name in below}
    for table in reversed(survey.tables):
        for parent in below.keys() & table.inputs:
            below[parent] |= below[table.name] | {table.name}
            shown[parent] |= shown[table.name]
    return {name: Downstream(len(below[name]), len(shown[name])) for name in below}


def _by_owner(tables: Iterable[TableDebt]) -> tuple[OwnerDebt, ...]:
    owned = defaultdict(list)
    for table in tables:
        owned[table.owner].append(table)
    owners = (
        OwnerDebt(owner, len(found), sum(t.score for t in found), _summed(t.by_kind for t in found))
        for owner, found in owned.items()
    )
    return tuple(sorted(owners, key=lambda debt: (-debt.score, debt.owner)))


def _summed(scores: Iterable[dict[DebtKind, int]]) -> dict[DebtKind, int]:
    total = Counter(dict.fromkeys(DebtKind, 0))
    for score in scores:
        total.update(score)
    return dict(total)
