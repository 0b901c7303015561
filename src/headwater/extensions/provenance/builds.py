"""How stored table-days were made: with which SQL, and from which versions of their inputs."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa

from headwater.lake.drafts import Draft, Published
from headwater.lake.schemas import Schema
from headwater.lineage.columns import ColumnLineage
from headwater.lineage.derivations import Derivation
from headwater.project.tables import quarantine_name
from headwater.state import history, schema
from headwater.state.partitions import Partition, fingerprint

_BUILDS = schema.lineage_builds.c
_UNKNOWN = Derivation("", (), ColumnLineage({}))


@dataclass(frozen=True)
class TableBuild:
    """Table-days that one query or job made together."""

    parts: tuple[Partition, ...]
    made: Derivation
    sql: str | None  # None unless it was SQL that may be kept
    draft: Draft  # for its views and its inputs' columns
    inputs: dict[str, list[Partition]]
    is_pinned: bool  # False if the very versions that it read have expired

    @property
    def table(self) -> str:
        return self.parts[0].table

    def quarantined(self) -> str | None:
        """A query for the rows that its gate set aside, if there are any."""
        name, lake = quarantine_name(self.table), self.draft.lake
        parts = [
            found for part in self.parts if (found := self.draft.partition(name, part.day)) and found.files
        ]
        return lake.select(parts, lake.schema(parts[0].schema)) if parts else None


class Builds:
    def __init__(self, draft: Draft) -> None:
        self.draft, self._database = draft, draft.lake.database
        self._kept = history.kept(self._database)
        self.height = cache(self._height)

    def of(self, parts: Sequence[Partition]) -> Iterator[TableBuild]:
        """Of one table, in order of day."""
        records = self._records(parts[0].table, [part.version for part in parts])
        groups: dict[object, list[Partition]] = {}
        for part in parts:
            run_id, _ = records.get(part.version, (part.version, ""))
            groups.setdefault((run_id, part.release, part.schema), []).append(part)
        for group in groups.values():
            run_id, key = records.get(group[0].version, ("", ""))
            made = self.draft.lake.documents.get(Derivation, key) if key else _UNKNOWN
            draft = self._as_built(group[0], made)
            read = [_inputs(draft, part) for part in group]
            inputs = {
                name: list({found.day: found for own in read for found in own.get(name, ())}.values())
                for name in dict.fromkeys(name for own in read for name in own)
            }
            is_pinned = all(map(_is_as_read, group, read))
            yield TableBuild(tuple(group), made, self._sql(run_id), draft, inputs, is_pinned)

    def schema(self, table: str, parts: Sequence[Partition]) -> Schema:
        """To show these rows under. The table itself may be gone from the release that is asked about."""
        return (
            self.draft.schema(table, parts[-1:])
            if table in self.draft.heads
            else self.draft.lake.schema(parts[-1].schema)
        )

    def derivation(self, draft: Draft, table: str) -> Derivation:
        """That of a table's latest version."""
        versions = [part.version for part in draft.partitions(table, draft.days(table)[-1:])]
        keys = (key for _, key in self._records(table, versions).values())
        return next((draft.lake.documents.get(Derivation, key) for key in keys), _UNKNOWN)

    def _height(self, table: str) -> int:
        """How many steps it is from the sources. Tables are followed in this order, so that each is met once."""
        parts = self.draft.partitions(table, self.draft.days(table)[-1:])
        inputs = {read.table for part in parts for read in part.reads} - {table}
        return 1 + max(map(self.height, inputs), default=-1)

    def _records(self, table: str, versions: Collection[str]) -> dict[str, tuple[str, str]]:
        """By version, the last run that built it, and its derivation."""
        query = sa.select(_BUILDS.version, _BUILDS.run_id, _BUILDS.derivation).order_by(_BUILDS.time)
        rows = self._database.rows(query.where(_BUILDS.dataset == table, _BUILDS.version.in_(versions)))
        return {version: (run_id, key) for version, run_id, key in rows}

    def _sql(self, run_id: str) -> str | None:
        bodies = self._database.rows(sa.select(schema.events.c.body).where(schema.events.c.run_id == run_id))
        facets = (json.loads(body)["job"].get("facets", {}) for (body,) in bodies)
        return next((found["sql"]["query"] for found in facets if "sql" in found), None)

    def _as_built(self, part: Partition, made: Derivation) -> Draft:
        if part.release not in self._kept or part.release == self.draft.base.release:
            return self.draft
        draft, names = (
            self.draft,
            {part.table, quarantine_name(part.table), *made.inputs, *(read.table for read in part.reads)},
        )
        while True:
            draft = Draft(Published(draft.lake, part.release, names))
            if (behind := {name for head in draft.heads.values() for name in head.view_inputs}) <= names:
                return draft
            names |= behind


def _inputs(draft: Draft, part: Partition) -> dict[str, list[Partition]]:
    return {read.table: draft.seen_by(part.table, read) for read in part.reads}


def _is_as_read(part: Partition, inputs: dict[str, list[Partition]]) -> bool:
    return part.fingerprint == fingerprint(part.table, part.day, part.code, part.content, inputs)
