"""Profiles what a run builds."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from headwater.checks.learned.baseline import BASELINE_DAYS, ENOUGH_DAYS
from headwater.execute.context import RunContext
from headwater.execute.learned_gate import LearnedGate, published_whole
from headwater.execute.lineage_reporter import LineageReporter
from headwater.lake.drafts import Draft
from headwater.lineage.columns import ColumnLineage, Use
from headwater.plan.availability import has_daily_root
from headwater.plan.tasks import Task, parents_of
from headwater.project.days import ALL_DAYS
from headwater.project.errors import StepError
from headwater.project.policies import has_tag
from headwater.project.tables import PII, Stage, Table, TableKind
from headwater.state.partitions import Partition
from headwater.state.profiles import Profiles
from headwater.state.runs import BuildCache

if TYPE_CHECKING:
    from headwater.checks.learned.columns import Known


class Profiler:
    """Takes the profiles of a run's table-days, and keeps personal values out of them."""

    def __init__(
        self, context: RunContext, cache: BuildCache, lineage_reporter: LineageReporter, *, repairing: bool
    ) -> None:
        self._context = context
        self._graph = context.definitions.graph
        self._profiles = Profiles(context.lake.database)
        self._known: Known = {}
        self.judge = LearnedGate(context, cache, lineage_reporter, self._profiles, repairing=repairing).judge
        self._private = {
            table.name: tagged
            for table in self._graph.tables.values()
            if (tagged := {name.lower() for name, note in table.notes.items() if has_tag(note.tags, PII)})
        }

    def profiled(
        self,
        draft: Draft,
        table: Table,
        tasks: Sequence[Task],
        parts: Mapping[date, Partition],
        rows_of: Callable[[Sequence[date]], str],
        private: tuple[str, ...],
    ) -> dict[date, Partition]:
        """`parts`, each with the key of its profile. A view of all days has none: it would cost all of history."""
        from headwater.checks.learned.profiling import profile_days

        earlier = tuple(
            key for p in published_whole(draft, table) for key in (*p.earlier_profiles, p.profile) if key
        )
        parts = {
            day: replace(part, private=private, earlier_profiles=earlier[-BASELINE_DAYS:])
            for day, part in parts.items()
        }
        wanted = {task.day: task for task in tasks if task.day in parts and not parts[task.day].absent}
        if not wanted or (
            table.is_view and table.kind is not TableKind.DAILY and has_daily_root(self._graph, table)
        ):
            return dict(parts)
        sizes = {
            day: self._rows_read(table, task) if table.is_view else parts[day].rows
            for day, task in wanted.items()
        }
        roots = [] if table.kind is TableKind.DAILY else self._graph.roots(table.name)
        history = sorted({day for root in roots for day in draft.list_untracked(root.name)})
        profiles = []
        for profile in profile_days(
            self._context.connection,
            rows_of,
            sizes,
            self._context.settings.timezone,
            private,
            self._known,
            by_segment=table.stage is Stage.INGEST,
        ):
            days_read = bisect_right(history, profile.day)
            profiles.append(
                replace(profile, rows_read=self._rows_read(table, wanted[profile.day]), days_read=days_read)
            )
        days = [profile.day for profile in profiles]
        dated = (replace(p, day=history[-1]) if p.day == ALL_DAYS and history else p for p in profiles)
        keys = dict(zip(days, self._profiles.keep(dated), strict=True))
        return {day: replace(part, profile=keys.get(day, "")) for day, part in parts.items()}

    def private_columns(
        self, draft: Draft, table: Table, parts: Mapping[date, Partition], lineage: ColumnLineage
    ) -> tuple[str, ...]:
        """Through an opaque step they are followed by type, or one of them would blind the checks on all."""
        if not self._private or not parts:
            return ()
        tagged, read = self._private_inputs(draft, table, parts)

        def is_private(name: str, kind: str) -> bool:
            if has_tag(table.notes[name].drop_tags if name in table.notes else (), PII):
                return False
            links = (link for link in lineage.columns.get(name, ()) if (link.table, link.column) in read)
            return name.lower() in tagged or any(
                read[link.table, link.column] == kind if link.use is Use.OPAQUE else link.use.is_direct
                for link in links
            )

        columns = draft.lake.schema(next(iter(parts.values())).schema).types
        return tuple(name for name, kind in columns.items() if is_private(name, kind))

    def refuse_private_names(
        self, draft: Draft, table: Table, days: Collection[date], lineage: ColumnLineage
    ) -> None:
        """Refuse a pivot on a personal column. Its values would become columns' names, which no mask covers."""
        code = "".join(table.code.values()).lower()
        if not self._private or "pivot" not in code:
            return
        _, read = self._private_inputs(draft, table, days)
        for name, links in lineage.columns.items():
            for link in links if name.lower() not in code else ():
                if link.use is Use.CONDITIONAL and (link.table, link.column) in read:
                    raise StepError(
                        f"{table.file}: it pivots on {link.table}.{link.column}, which is tagged pii, so its "
                        "values would show as columns' names. List the values, or pivot on another column",
                        structural=True,
                    )

    def _private_inputs(
        self, draft: Draft, table: Table, days: Collection[date]
    ) -> tuple[set[str], dict[tuple[str, str], str]]:
        """Return the names that are tagged pii in or above a table, and its inputs' personal columns with their types."""
        behind = (table.name, *self._graph.ancestors[table.name])
        tagged = {column for name in behind for column in self._private.get(name, ())}
        read: dict[tuple[str, str], str] = {}
        for name in parents_of(table):
            seen = draft.read(name, min(days), max(days))
            marked = tagged.union(column.lower() for part in seen for column in part.private)
            read |= {
                (name, c): kind for c, kind in draft.schema(name, seen).types.items() if c.lower() in marked
            }
        return tagged, read

    def estimates(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> dict[date, int]:
        """How many rows each day will have, if the table's history can tell."""
        if table.kind is not TableKind.DAILY or table.name not in draft.heads:
            return {}
        recent = [
            part
            for part in draft.partitions(table.name, draft.list_untracked(table.name)[-BASELINE_DAYS:])
            if part.profile
        ]
        if len(recent) < ENOUGH_DAYS:
            return {}
        from headwater.checks.learned.row_model import fit

        model = fit(self._profiles.get([part.profile for part in recent]))
        return {task.day: round(model.predict(task.day, self._rows_read(table, task))) for task in tasks}

    def _rows_read(self, table: Table, task: Task) -> int:
        inputs = (part for name, parts in task.inputs.items() if name != table.name for part in parts)
        if table.kind is TableKind.DAILY:
            return sum(
                p.rows for p in inputs if p.day == task.day and self._graph[p.table].kind is TableKind.DAILY
            )
        return sum(part.rows for part in inputs)
