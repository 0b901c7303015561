"""The verbs that read the lake's tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from headwater.api.base import Day
from headwater.api.pushing import Pushing
from headwater.api.rows import Rows
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import Query, prepare
from headwater.project.days import parse_day
from headwater.project.errors import UsageError, suggest
from headwater.project.tables import LIVE
from headwater.state import uses
from headwater.state.findings import SAMPLE_SIZE
from headwater.state.history import LATEST, Version

if TYPE_CHECKING:
    import pyarrow as pa

    from headwater.api.diffs import Diff


class Reading(Pushing):
    def query(
        self, query: str, *, as_of: Version | None = None, held: Day | None = None, counted: bool = True
    ) -> Rows:
        """A read-only query, to be fetched as Arrow, pandas or Polars, streamed, or saved.

        It reads the latest release; or the one `as_of` a number, a tag or a time; or, with `held`, the lake as that
        held day would leave it. Each time that it runs counts as a use of its tables, unless `counted` is false.
        """
        from headwater.holds.held import as_held, held_days

        if held and as_of is not None:
            raise UsageError(
                "A held day lies over the latest release, so give --held or --as-of, not both. To compare with "
                "an earlier release, write TABLE at (version => 12) in the query."
            )
        outcomes = held_days(self._lake, None, [parse_day(held)]) if held else []
        draft, shown = as_held(self._published(as_of), outcomes)
        live = partial(self._live, None if held or as_of is not None else draft)
        prepared = partial(prepare, draft, query, shown, self._number, live)
        return Rows(self.settings, partial(self._counted, prepared) if counted else prepared)

    def table(self, name: str, *, as_of: Version | None = None) -> Rows:
        """As `query`, for all of a table or view."""
        if name.lower().startswith(f"{LIVE}."):
            return self.query(f"from {duck.quote_table(name)}", as_of=as_of)
        draft = Draft(self._published(as_of))
        if name.lower() not in draft.heads:
            raise UsageError(f"No table {name} is published.{suggest(name, draft.heads)}")
        prepared = partial(prepare, draft, f"from {duck.quote_table(name)}")
        return Rows(self.settings, partial(self._counted, prepared))

    def sql(self, query: str, *, as_of: Version | None = None, held: Day | None = None) -> pa.Table:
        """As `query`, fetched as Arrow."""
        return self.query(query, as_of=as_of, held=held).to_arrow()

    def cursor(
        self, query: str, *, as_of: Version | None = None, held: Day | None = None
    ) -> AbstractContextManager[duck.Connection]:
        """As `query`, to be fetched a few rows at a time."""
        return self.query(query, as_of=as_of, held=held).cursor()

    def diff(
        self,
        table: str,
        a: Version,
        b: Version = LATEST,
        *,
        key: str | Sequence[str] = (),
        samples: int = SAMPLE_SIZE,
    ) -> Diff:
        """What turns a table in release `a` into the one in `b`. Without `key`, the table's declared one is used."""
        from headwater.api.diffs import diff

        before, after = (Draft(self._published(version)) for version in (a, b))
        return diff(
            self.settings, table.lower(), before, after, [key] if isinstance(key, str) else key, samples
        )

    @contextmanager
    def _counted(self, prepared: Callable[[], AbstractContextManager[Query]]) -> Iterator[Query]:
        with prepared() as query:
            uses.record(self._lake.database, query.tables, datetime.now(UTC).date())
            yield query

    def _published(self, version: Version | None) -> Published:
        return Published(self._lake, None if version is None else self._number(version))
