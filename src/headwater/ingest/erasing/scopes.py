"""Decides which sources each erasure applies to: its own, and any that later take over its data.

An erasure records the contracts that existed when it was made. A newer one is judged when it first takes data in.
The verdict is stored, since the evidence may not last: a renamed contract can go on to change its path.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, partial

from headwater.ingest.erasing.source_matching import has_columns, location_digest, reads_files_of, resembles
from headwater.lake.store import Lake
from headwater.project.contracts import Source, load_sources
from headwater.project.errors import ProjectError, suggest
from headwater.project.sheet_choice import may_overlap
from headwater.state import erasures, releases
from headwater.state.erasures import Erasure, Mark, Marks


class MayBeRenamed(ProjectError):
    """A new contract may be a renamed source that has erasures, and must say so with `erasures_from`."""


class Scopes:
    """A lake's erasures, and the sources that each applies to."""

    def __init__(self, lake: Lake) -> None:
        self._lake = lake

    def marks_of(self, source: Source, *, note: bool = True) -> list[Mark]:
        """Return the marks of everyone whom a source must keep out. Without `note`, no verdict is stored."""
        name, found = source.table.name, list[Mark]()
        shares_files = cache(partial(reads_files_of, self._lake, source))
        declared = self._declared(source)
        for number, (erasure, marks) in self._erasures.items():
            holders = {erasure.source, *marks.holds_for}
            holds, is_settled = name in holders, name in holders or _is_settled(marks, source)
            if name != erasure.source and declared is not None:
                holds = not declared.isdisjoint(holders - {name})
                is_settled = is_settled and holds == (name in holders)
            elif not is_settled:
                holds = self._inherits(source, erasure, marks, shares_files)
            if note and not is_settled:
                self._note(number, source, inherits=holds)
            found += marks.marks if holds else ()
        return found

    def notice(self, source: Source, sha256: str) -> None:
        """Extend an erasure to a source that was judged unrelated, if it is given a file that the erasure redacted."""
        redacted = {
            name for name, done in erasures.screenings(self._lake.database, sha256).items() if done.redacted
        }
        for number, (erasure, marks) in self._erasures.items():
            is_theirs = not redacted.isdisjoint({erasure.source, *marks.holds_for})
            is_judged = source.table.name in marks.apart and source.contract.erasures_from is None
            if is_theirs and is_judged and _can_tell(source, marks):
                self._note(number, source, inherits=True)

    def for_new(self, source: Source, marks: Sequence[Mark]) -> Marks:
        """Return the record to store for a new erasure: its marks, and where every source now gets its data."""
        locations = {name: location_digest(each.contract) for name, each in self._sources.items()}
        locations.pop(source.table.name, None)
        return Marks(tuple(marks), {source.table.name: location_digest(source.contract)}, beside=locations)

    def shared_by(self, name: str) -> set[str]:
        """Return the sources for which one of this source's erasures also holds."""
        scopes = ({erasure.source, *marks.holds_for} for erasure, marks in self._erasures.values())
        return {other for scope in scopes if name in scope for other in scope} - {name}

    @property
    def is_empty(self) -> bool:
        return not self._erasures

    def _declared(self, source: Source) -> set[str] | None:
        """Return the sources in `erasures_from`, or None if it is unset.

        An unknown name is an error, since a misspelling would let erased people back in.
        """
        if source.contract.erasures_from is None or self.is_empty:
            return None
        names = {f"raw.{name.rpartition('.')[2]}" for name in source.contract.erasures_from}
        known = {
            name for erasure, marks in self._erasures.values() for name in (erasure.source, *marks.holds_for)
        }
        for name in sorted(names - known - self._sources.keys()):
            if name not in self._first_published:
                raise ProjectError(
                    f"{source.table.file}: erasures_from: there has been no source {name}.{suggest(name, known)}"
                )
        return names

    def _inherits(
        self, source: Source, erasure: Erasure, marks: Marks, shares_files: Callable[[str], bool]
    ) -> bool:
        """Whether a source takes over the data of one that the erasure applies to. Raises MayBeRenamed if unclear."""
        name, contract, holders = source.table.name, source.contract, {erasure.source, *marks.holds_for}
        present = [self._sources[holder].contract for holder in holders if holder in self._sources]
        is_known = name in marks.beside or name in marks.apart
        if not is_known and erasure.source not in marks.holds_for:
            # The erasure did not record which contracts existed.
            if (since := self._first_published.get(name)) and since < erasure.at:
                return False
            is_known = since is not None
        locations = {*marks.holds_for.values(), *map(location_digest, present)} - {""}
        if location_digest(contract) in locations or any(map(shares_files, holders)):
            # Another sheet of the same workbook, say, is no concern of the erasure's.
            is_other_part = not any(
                c.records == contract.records and may_overlap(c.sheet, contract.sheet) for c in present
            )
            return _can_tell(source, marks) or not (present and is_other_part)
        if present or is_known:
            return False
        if _can_tell(source, marks) or any(resembles(self._lake, contract, holder) for holder in holders):
            raise MayBeRenamed(
                f"{source.table.file}: it may be {erasure.source} under a new name. That source's contract is gone, "
                "and `headwater forget` keeps people out of it, so nothing was taken in. If it is, add "
                f"'erasures_from: [{erasure.source.removeprefix('raw.')}]'. If it is not, add 'erasures_from: []'."
            )
        return False

    def _note(self, number: int, source: Source, *, inherits: bool) -> None:
        database, name, location = self._lake.database, source.table.name, location_digest(source.contract)
        with database.locks.hold("erasure-scopes"):
            erasure, marks = erasures.with_marks(database, number)[number]
            holds_for, apart = (
                {n: at for n, at in each.items() if n != name} for each in (marks.holds_for, marks.apart)
            )
            (holds_for if inherits else apart)[name] = location
            marks = replace(marks, holds_for=holds_for, apart=apart)
            erasures.set_marks(database, number, marks)
        self._erasures[number] = erasure, marks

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
    """Whether the source was judged unrelated to an erasure, and still gets its data from the same location."""
    name = source.table.name
    return location_digest(source.contract) == marks.apart.get(name, marks.beside.get(name))


def _can_tell(source: Source, marks: Marks) -> bool:
    """Whether the source has the columns that identify the person."""
    return any(has_columns(source.contract, mark.columns) for mark in marks.marks)
