"""Works out from the policies what one person may see at one moment."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from zoneinfo import ZoneInfo

from headwater.access.downstream import Restriction
from headwater.lineage.derivations import ANY_COLUMN, is_own
from headwater.lineage.graph import LineageGraph
from headwater.lineage.tags import Tags
from headwater.project.errors import Refused
from headwater.project.policies import Level, Person, Policies, Policy, has_tag, picks
from headwater.project.settings import Settings
from headwater.project.tables import PII, UNPARSED
from headwater.state import partitions, releases
from headwater.state.database import Database

Column = tuple[str, str]  # a table and one of its columns
_STRICTEST_FIRST: tuple[Level, ...] = ("hidden", "metadata")
_BEFORE_ALL = -1  # the policy index of the mask on pii, which everyone starts with


@dataclass(frozen=True)
class Grant:
    """A person's rights to one dataset, once all policies are applied."""

    level: Level = "data"
    rows: str | None = None  # the condition that rows must meet
    policies: tuple[Policy, ...] = ()  # those that cover it, and those that restrict it from upstream

    @property
    def is_whole(self) -> bool:
        """Whether all rows may be read. Statistics, findings and provenance describe all rows, so they need this."""
        return self.level == "data" and self.rows is None


class Access:
    """The policies that bind one person, applied to tables and columns.

    Later policies override earlier ones. A restriction also holds for everything downstream of what it covers, up
    to a table that a later policy opens by name. Inside this class a policy is identified by its index in the list.
    """

    def __init__(
        self,
        settings: Settings,
        database: Database,
        policies: Policies,
        person: Person,
        *,
        at: datetime | None = None,
        tags: Tags | None = None,
    ) -> None:
        self.person, self.roles = person, policies.roles_of(person)
        self.tags, self._graph, self._database = (
            tags or Tags(settings, database),
            LineageGraph(database),
            database,
        )
        local = (at or datetime.now(UTC)).astimezone(ZoneInfo(settings.timezone))
        self._policies = [policy for policy in policies.policies if policy.binds(self.roles, local)]
        self.hides_any = any(policy.access == "hidden" for policy in self._policies)
        self._grant, self._covering = cache(self._decide), cache(self._find_covering)
        self._levels = self._table_restrictions("access", but="data")
        self._filters = self._table_restrictions("rows", but="all")
        self._masks = [
            Restriction(self._column_sources, partial(self._mask_rule, index, selector))
            for index, policy in enumerate(self._policies)
            for selector in policy.mask or ()
        ]

    def grant(self, dataset: str) -> Grant:
        return self._grant(dataset, ())

    def sees(self, dataset: str, tags: Iterable[str] = ()) -> bool:
        """Return whether the person may know that a dataset exists.

        Give `tags` for a dataset that the lineage graph does not have.
        """
        if not self.hides_any:
            return True
        if self._grant(dataset, tuple(tags)).level == "hidden":
            return False
        # The files that a hidden source loads are named after it.
        readers = () if is_own(dataset) else self._graph.readers(dataset)
        return all(self.sees(name) for name in readers if name.startswith("raw.") and is_own(name))

    def must_see_whole(self, tables: Iterable[str], subject: str) -> None:
        """Raise Refused, naming `subject`, unless all rows of all these tables may be read."""
        if not all(self.grant(table).is_whole for table in tables):
            raise Refused(f"{subject} needs the right to all rows of every table that it rests on.")

    def masked(self, table: str, columns: Iterable[str]) -> set[str]:
        """Return those of a table's columns whose values the person may not see."""
        names = list(columns)
        if self.grant(table).level != "data":
            return set(names)
        found = {
            name
            for name, tags in self.tags.of_columns(table, names).items()
            if (has_tag(tags, PII) and not self._is_unmasked(_BEFORE_ALL, f"tag:{PII}", (table, name), tags))
            or any(mask.reaches((table, name)) for mask in self._masks)
        }
        # UNPARSED holds the text of any value that could not be read, so any mask covers it.
        return found | {UNPARSED} if UNPARSED in names and self.masks_any(table) else found - {UNPARSED}

    def masks_any(self, table: str) -> bool:
        subject = self.tags.subject(table)
        return bool(self.masked(subject, self.tags.columns(subject)))

    def _decide(self, dataset: str, given: tuple[str, ...]) -> Grant:
        if not self._policies:
            return Grant()
        covering = self._covering(dataset, given)

        def in_force(setting: str, restrictions: dict[int, Restriction[str]]) -> list[int]:
            last = [index for index in covering if getattr(self._policies[index], setting)][-1:]
            return [
                p
                for p, own in restrictions.items()
                if p in last or (p not in covering and own.reaches(dataset))
            ]

        levels, filters = in_force("access", self._levels), in_force("rows", self._filters)
        imposed = {self._policies[index].access for index in levels}
        return Grant(
            next((level for level in _STRICTEST_FIRST if level in imposed), "data"),
            self._rows(dataset, filters, covering) if filters else None,
            tuple(self._policies[index] for index in sorted({*covering, *levels, *filters})),
        )

    def _find_covering(self, dataset: str, given: tuple[str, ...]) -> list[int]:
        """Return the policies that apply to the dataset itself. A quarantine also has those of its table."""
        names = {dataset, self.tags.subject(dataset)} if is_own(dataset) else self._graph.aliases(dataset)
        tags = cache(lambda: self.tags.of_table(dataset).union(given))
        return [at for at, policy in enumerate(self._policies) if any(policy.covers(n, tags) for n in names)]

    def _later(self, index: int, dataset: str) -> list[Policy]:
        """Return the policies after `index` that apply to the dataset itself."""
        return [self._policies[other] for other in self._covering(dataset, ()) if other > index]

    def _table_restrictions(self, setting: str, *, but: str) -> dict[int, Restriction[str]]:
        """Return a restriction for each policy that gives the setting a value other than `but`."""

        def rule(index: int, dataset: str) -> bool | None:
            later = [policy for policy in self._later(index, dataset) if getattr(policy, setting)]
            if index in self._covering(dataset, ()):
                return not later
            return False if any(policy.datasets for policy in later) else None

        return {
            index: Restriction(self.tags.inputs, partial(rule, index))
            for index, policy in enumerate(self._policies)
            if getattr(policy, setting) not in (None, but)
        }

    def _rows(self, dataset: str, filters: Iterable[int], covering: Collection[int]) -> str:
        from headwater.access.conditions import all_of

        return all_of({self._condition(index, dataset, covering) for index in filters})

    def _condition(self, index: int, dataset: str, covering: Collection[int]) -> str:
        """Return a policy's condition on rows, as it holds for a dataset that it reaches."""
        if index in covering:
            return str(self._policies[index].rows)
        from headwater.access.row_filters import NO_ROWS, carried

        head = partitions.heads(self._database, releases.latest_number(self._database), [dataset]).get(
            dataset
        )
        if change := self._graph.changes.get(dataset):
            head = change.head
        builds = self._graph.writers(dataset)
        if not (head and head.view_sql) or len(builds) != 1 or len(builds[0].inputs) != 1:
            return NO_ROWS
        (source,) = builds[0].inputs
        if not self._filters[index].reaches(source):
            return NO_ROWS  # it was made from other tables once
        rows = self._condition(index, source, self._covering(source, ()))
        return carried(rows, source, head.view_sql, builds[0])

    def _column_sources(self, column: Column) -> Iterable[Column]:
        table, name = column
        if name in (ANY_COLUMN, UNPARSED):
            return {(table, own) for own in self.tags.columns(table)} | self.tags.sources(table, ANY_COLUMN)
        return self.tags.sources(table, name)

    def _mask_rule(self, index: int, selector: str, column: Column) -> bool | None:
        """Return True if a mask is put on this column, False if it is exempt, and None if its sources decide."""
        table, name = column
        tags = self.tags.of_columns(table, [name])[name]
        is_picked = picks(selector, name, tags)
        if self._is_unmasked(index, selector, column, tags) or (
            selector.startswith("tag:") and not is_picked
        ):
            return False
        return True if is_picked and index in self._covering(table, ()) else None

    def _is_unmasked(self, index: int, mask: str, column: Column, tags: Collection[str]) -> bool:
        """Return whether a policy from `index` on lifts the mask. Unmasking a tag lifts only that tag's."""
        return any(
            picks(lift, column[1], tags)
            and (not lift.startswith("tag:") or lift.casefold() == mask.casefold())
            for policy in (self._later(index - 1, column[0]) if self._policies else ())
            for lift in policy.unmask or ()
        )
