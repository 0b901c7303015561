"""Gives a renamed model its old name's partitions, and points its readers' partitions at them. No file is written.

A run plans and builds as if that were published already, and its own release then makes it so.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from headwater.execute.lineage_reporter import LineageReporter
from headwater.intake.feeds import Arrival
from headwater.lake.drafts import Draft, Published
from headwater.lake.duck import quote_table
from headwater.lineage.columns import ColumnLineage, Link
from headwater.lineage.derivations import Derivation
from headwater.lineage.recorded import RecordedBuild, recorded_builds, recorded_sql
from headwater.plan.published_code import code_finder
from headwater.plan.renames import Renames, find_renames, former_graph
from headwater.plan.tasks import Reusable, Task
from headwater.project.code import digest
from headwater.project.graph import Graph
from headwater.project.tables import quarantine_name
from headwater.state.partitions import Change, Partition, TableHead, fingerprint

_NAMES = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'[^']*'|\$\$.*?\$\$|(?P<names>(?:"[^"]*"|\w+)(?:\.(?:"[^"]*"|\w+))*)""", re.DOTALL
)


@dataclass(frozen=True)
class CarriedHistory:
    """What renames change in a release. `changes` are by the name that each table had."""

    graph: Graph
    renames: Renames
    changes: dict[str, Change]

    def add_to(self, draft: Draft, reporter: LineageReporter) -> None:
        """Stage all that a finished draft has not rebuilt, with its lineage, and drop the old names."""
        for old, change in self.changes.items():
            for name in (old, change.table):
                draft.days(name)  # a day that another run publishes meanwhile would be left behind
            if change.table not in draft.full_refresh:
                kept = [p for p in change.written if p.day not in draft.staged.get(change.table, ())]
                self._report(draft, reporter, old, [p for p in kept if p.table != old or self._is_present(p)])
                # The release that a partition names has the text of its code.
                kept = [replace(p, release=0) if self._is_present(p) else p for p in kept]
                draft.stage(draft.heads[change.table], kept)
        going = {old for old, change in self.changes.items() if change.table != old}
        while still_read := going & {
            n for h in draft.heads.values() if h.name not in going for n in h.view_inputs
        }:
            going -= still_read
        for old in sorted(going):
            draft.apply(Change(old, None))

    def _is_present(self, partition: Partition) -> bool:
        return partition.table in self.graph.tables and partition.code == self.graph.code(partition.table)

    def _report(
        self, draft: Draft, reporter: LineageReporter, old: str, carried: Sequence[Partition]
    ) -> None:
        """Report each earlier build again under the new names, since tags such as pii follow lineage."""
        database, batches = draft.lake.database, defaultdict[RecordedBuild, list[Partition]](list)
        builds = recorded_builds(database, old, [partition.version for partition in carried])
        for partition in carried:
            if partition.version in builds and partition.table in self.graph.tables:
                batches[builds[partition.version]].append(partition)
        for build, batch in batches.items():
            lineage, sql = (
                draft.lake.documents.get(Derivation, build.derivation).lineage,
                recorded_sql(database, build.run_id),
            )
            tasks = [_task(draft, partition, build.derivation) for partition in batch]
            with reporter.building(draft, self.graph[batch[0].table], tasks) as step:
                step.built(batch, _lineage(lineage, self.renames), sql and _sql(sql, self.renames))


def carry_history(graph: Graph, release: Published) -> CarriedHistory | None:
    """Have a release show its renamed models under their new names. Returns what to commit, if any is renamed."""
    if release.heads.keys() >= graph.tables.keys():
        return None
    found = code_finder(release)

    def code_of(name: str) -> dict[str, str]:
        return found(name) if name in release.heads else {}

    before = Draft(Published(release.lake, release.release))
    # A table that was abandoned long ago may have missed corrections.
    heads = {
        name: h for name, h in release.heads.items() if name in graph.tables or _is_up_to_date(before, name)
    }
    if not (renames := find_renames(graph, heads, code_of)).tables:
        return None
    former, changes = former_graph(graph, renames, code_of), dict[str, Change]()
    for old in filter(before.heads.__contains__, former.tables):
        codes = {former.code(old): graph.code(renames(old))}
        read = former.stored_inputs(former[old].inputs)
        if (
            old in renames.tables
            or former.code(old) != graph.code(old)
            or any(s.table in renames.tables for s in read)
        ):
            for name, change in _changes(before, old, renames, codes):
                changes[name] = change
                release.assume(change)
    return CarriedHistory(graph, renames, changes)


def _changes(
    before: Draft, old: str, renames: Renames, codes: dict[str, str]
) -> Iterator[tuple[str, Change]]:
    """Yield the change to a table, and to its quarantine if it is renamed. `codes` has its new digest by its old."""
    names = {old: renames(old)}
    if old in renames.tables and quarantine_name(old) in before.heads:
        names[quarantine_name(old)] = quarantine_name(renames(old))
    for was, name in names.items():
        carried = (
            _partition(before, p, name, renames, codes) for p in before.partitions(was, before.days(was))
        )
        yield was, Change(name, _head(before.heads[was], name, renames, codes), tuple(carried))


def _head(head: TableHead, name: str, renames: Renames, codes: dict[str, str]) -> TableHead:
    if head.code in codes and head.view_sql:  # on other code, it may qualify columns by the old name
        head = replace(
            head, view_sql=_sql(head.view_sql, renames), view_inputs=tuple(map(renames, head.view_inputs))
        )
    location = head.metadata_location if name == head.name else None
    return replace(head, name=name, code=codes.get(head.code, head.code), metadata_location=location)


def _partition(
    before: Draft, old: Partition, name: str, renames: Renames, codes: dict[str, str]
) -> Partition:
    """Return a partition under the new names. It keeps its version, so its readers' fingerprints hold."""
    code, inputs = codes.get(old.code, old.code), _inputs(before, old)
    reads = sorted(
        (replace(read, table=renames(read.table)) for read in old.reads), key=lambda read: read.table
    )
    new = replace(old, table=name, code=code, reads=tuple(reads), built_as=old.built_as or old.version)
    if old.fingerprint != fingerprint(old.table, old.day, old.code, old.content, inputs):
        return new
    renamed = {renames(table): inputs[table] for table in sorted(inputs, key=renames)}
    return replace(new, fingerprint=fingerprint(name, old.day, code, old.content, renamed))


def _is_up_to_date(before: Draft, name: str) -> bool:
    """Return whether nothing that a table read has been replaced since."""
    return all(
        read.origins == digest(*(seen.origin for seen in before.seen_by(name, read)))
        for partition in before.partitions(name, before.days(name))
        for read in partition.reads
    )


def _inputs(draft: Draft, partition: Partition) -> dict[str, list[Partition]]:
    return {read.table: draft.seen_by(partition.table, read) for read in partition.reads}


def _task(draft: Draft, p: Partition, derivation: str) -> Task:
    identity = (p.day, p.code, p.fingerprint, p.version, p.origin)
    return Task(
        *identity, p.reads, _inputs(draft, p), Arrival(p.day), p.absent, reuses=Reusable(p, derivation)
    )


def _lineage(lineage: ColumnLineage, renames: Renames) -> ColumnLineage:
    def renamed(links: Sequence[Link]) -> tuple[Link, ...]:
        return tuple(sorted(replace(link, table=renames(link.table)) for link in links))

    return replace(
        lineage,
        columns={name: renamed(links) for name, links in lineage.columns.items()},
        rows=renamed(lineage.rows),
    )


def _sql(sql: str, renames: Renames) -> str:
    """Return compiled SQL with the new names, leaving its strings and comments as they are."""

    def renamed(piece: re.Match[str]) -> str:
        name = piece["names"] and ".".join(piece["names"].replace('"', "").lower().split(".")[-2:])
        return quote_table(renames(name)) if name in renames.tables else piece[0]

    return _NAMES.sub(renamed, sql)
