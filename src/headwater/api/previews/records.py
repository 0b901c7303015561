"""The report of a change: what a branch, or a later release, does to each table and whom that affects."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from headwater.lake.column_changes import SchemaChange
from headwater.lake.diff import Counts
from headwater.lake.diff_totals import MovedSum
from headwater.project.exposures import Exposure
from headwater.state.findings import Finding


class Action(StrEnum):
    """What a change does with a table."""

    NEW = "new"
    REBUILT = "rebuilt"
    KEPT = "kept"  # it has the files that it had or, if it is a view, the SQL
    RENAMED = "renamed"
    DROPPED = "dropped"
    NOT_BUILT = "not built"  # its build failed, or it lacked an input


@dataclass(frozen=True)
class TableReport:
    """What a change does to one table or view."""

    name: str
    action: Action
    because: str
    is_view: bool = False
    partitions: int = 0  # how many were built
    reused: int = 0  # how many more kept their files
    days: tuple[date, ...] | None = None  # those that were compared, or None if the whole table was
    schema: tuple[SchemaChange, ...] = ()
    rows: Counts | None = None  # None if they were not compared, and then `remark` says why
    remark: str = ""
    key: tuple[str, ...] = ()  # the declared key that matched its rows
    sums: tuple[MovedSum, ...] = ()  # over `days`, leaving out masked columns
    masked: tuple[str, ...] = ()  # the columns whose sums moved, and may not be shown
    findings: tuple[Finding, ...] = ()
    owner: str = ""
    is_feature_view: bool = False
    is_model: bool = False

    @property
    def rebuilt(self) -> bool:
        return self.action in (Action.NEW, Action.REBUILT) or bool(self.partitions)

    @property
    def changed_columns(self) -> list[str]:
        """The columns that differ in its changed rows, or whose sums moved."""
        summed = (moved.column for moved in self.sums)
        return [*dict.fromkeys([*(self.rows.columns if self.rows else ()), *summed, *self.masked])]

    @property
    def differs(self) -> bool:
        """Whether its readers would, or might, see other columns or rows."""
        if self.rows is None or self.action in (Action.NEW, Action.RENAMED, Action.DROPPED):
            return True
        return bool(self.schema or self.rows.added or self.rows.removed or self.rows.changed)


@dataclass(frozen=True)
class ChangeReport:
    """How a branch differs from the release `before` that it was built over, or the release `after` does."""

    branch: str | None
    before: int
    after: int | None
    days: tuple[date, ...]  # of a branch that covers only some days
    errors: int  # how many findings keep the branch from being promoted
    tables: tuple[TableReport, ...]  # all that the change reaches, each after its inputs
    exposures: tuple[Exposure, ...]  # those that read a table that differs
    no_longer_built: tuple[str, ...]  # published tables that the branch's code does not build

    @property
    def differing(self) -> list[TableReport]:
        return [table for table in self.tables if table.differs]

    @property
    def findings(self) -> list[Finding]:
        """The findings on all tables, errors first."""
        return sorted((f for table in self.tables for f in table.findings), key=lambda f: not f.holds)

    @property
    def feature_views(self) -> list[str]:
        """The feature views that differ."""
        return [table.name for table in self.differing if table.is_feature_view]

    @property
    def models(self) -> list[str]:
        """The trained models that differ."""
        return [table.name for table in self.differing if table.is_model]

    @property
    def owners(self) -> dict[str, list[str]]:
        """Each owner of a table that differs or of an exposure that reads one, with the names of those."""
        found: dict[str, list[str]] = {}
        named = [*((t.owner, t.name) for t in self.differing), *((e.owner, e.name) for e in self.exposures)]
        for owner, name in named:
            if owner:
                found.setdefault(owner, []).append(name)
        return found
