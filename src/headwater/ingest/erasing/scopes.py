"""Which sources each erasure holds for: its own, and those that later take over its data.

An erasure notes the contracts that there were. Any other is judged when it first takes data in, and the verdict is
stored, since the evidence may not last: a renamed contract can go on to change its path.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, partial

from headwater.ingest.erasing.kinship import has_columns, place_of, reads_files_of, resembles
from headwater.lake.store import Lake
from headwater.project.contracts import Source, load_sources
from headwater.project.errors import ProjectError
from headwater.records import erasures, releases
from headwater.records.erasures import Erasure, Mark, Marks


class MayBeRenamed(ProjectError):
    """It cannot be told whether a new contract stands for a source that has forgotten someone."""


class Scopes:
    def __init__(self, lake: Lake) -> None:
        self._lake = lake

    def marks_of(self, source: Source, *, note: bool = True) -> list[Mark]:
        """Return the marks of everyone whom a source must keep out. Without `note`, no verdict is stored."""
        name, found = source.table.name, list[Mark]()
        shares_files = cache(partial(reads_files_of, self._lake, source))
        for number, (erasure, marks) in self._erasures.items():
            if name not in (erasure.source, *marks.holds_for) and not _is_settled(marks, source):
                is_heir = self._is_heir(source, erasure, marks, shares_files)
                if note:
                    marks = self._note(number, source, is_heir=is_heir)
                elif is_heir:
                    found += marks.marks
            if name in (erasure.source, *marks.holds_for):
                found += marks.marks
        return found

    def notice(self, source: Source, sha256: str) -> None:
        """A source that seemed apart from an erasure is not, once it is given a file that the erasure redacted."""
        redacted = {
            name for name, done in erasures.screenings(self._lake.database, sha256).items() if done.redacted
        }
        for number, (erasure, marks) in self._erasures.items():
            is_theirs = not redacted.isdisjoint({erasure.source, *marks.holds_for})
            if is_theirs and source.table.name in marks.apart and _can_tell(source, marks):
                self._note(number, source, is_heir=True)

    def for_new(self, source: Source, marks: Sequence[Mark]) -> Marks:
        """Return what to store of an erasure that is made now."""
        places = {name: place_of(each.contract) for name, each in self._sources.items()}
        places.pop(source.table.name, None)
        return Marks(tuple(marks), {source.table.name: place_of(source.contract)}, beside=places)

    def shared_by(self, name: str) -> set[str]:
        """Return the sources for which one of this source's erasures also holds."""
        scopes = ({erasure.source, *marks.holds_for} for erasure, marks in self._erasures.values())
        return {other for scope in scopes if name in scope for other in scope} - {name}

    @property
    def is_empty(self) -> bool:
        return not self._erasures

    def _is_heir(
        self, source: Source, erasure: Erasure, marks: Marks, shares_files: Callable[[str], bool]
    ) -> bool:
        name, contract, holders = source.table.name, source.contract, {erasure.source, *marks.holds_for}
        present = [self._sources[holder].contract for holder in holders if holder in self._sources]
        is_known = name in marks.beside or name in marks.apart
        if (
            not is_known and erasure.source not in marks.holds_for
        ):  # it has no note of the contracts that there were
            if (since := self._first_published.get(name)) and since < erasure.at:
                return False
            is_known = since is not None
        places = {*marks.holds_for.values(), *map(place_of, present)} - {""}
        if place_of(contract) in places or any(map(shares_files, holders)):
            # Another sheet of the same workbook, say, is no concern of the erasure's.
            is_other_part = all((c.sheet, c.records) != (contract.sheet, contract.records) for c in present)
            return _can_tell(source, marks) or not (present and is_other_part)
        if present or is_known:
            return False
        if _can_tell(source, marks) or any(resembles(self._lake, contract, holder) for holder in holders):
            raise MayBeRenamed(
                f"{source.table.file}: it may be {erasure.source} under a new name. That source's contract is gone, "
                "and `headwater forget` keeps people out of it, so nothing was taken in. If it is, give it the "
                "old one's path or query for one run. If it is not, restore the old contract for one run of this one."
            )
        return False

    def _note(self, number: int, source: Source, *, is_heir: bool) -> Marks:
        database, name, place = self._lake.database, source.table.name, place_of(source.contract)
        with database.locks.hold("erasure-scopes"):
            erasure, marks = erasures.with_marks(database, number)[number]
            apart = {other: at for other, at in marks.apart.items() if other != name}
            if is_heir:
                marks = replace(marks, holds_for=marks.holds_for | {name: place}, apart=apart)
            else:
                marks = replace(marks, apart=apart | {name: place})
            erasures.set_marks(database, number, marks)
        self._erasures[number] = erasure, marks
        return marks

    @cached_property
    def _erasures(self) -> dict[int, tuple[Erasure, Marks]]:
        return erasures.with_marks(self._lake.database)

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return {source.table.name: source for source in load_sources(self._lake.settings)}

    @cached_property
    def _first_published(self) -> dict[str, datetime]:
        listed = releases.newest_first(self._lake.database)
        return {change.table: release.published_at for release in listed for change in release.tables}


def _is_settled(marks: Marks, source: Source) -> bool:
    """Whether the source is known to be apart from an erasure, and still takes its data from the same place."""
    name = source.table.name
    return place_of(source.contract) == marks.apart.get(name, marks.beside.get(name))


def _can_tell(source: Source, marks: Marks) -> bool:
    """Whether the source has the columns by which the person is told."""
    return any(has_columns(source.contract, mark.columns) for mark in marks.marks)
