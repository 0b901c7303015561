"""The schemas under which a run writes each table."""

import time
from collections.abc import Mapping

from headwater.lake.schemas import Schema, parse_type
from headwater.lake.state import Draft
from headwater.project.columns import header_key
from headwater.project.contracts import Source
from headwater.project.errors import StepError
from headwater.records.table_days import TableDay


class Shapes:
    """Within a run a table's schema only moves forward, so all its staged files agree on column ids."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._latest: dict[tuple[str, str], tuple[int, str]] = {}

    def latest(self, draft: Draft, table: str) -> tuple[int, str]:
        """When the table's newest schema was made, and its key, which is empty for a new table."""
        published = published_schema(draft, table)
        return self._latest.get((table, published), (0, published))

    def notice(self, draft: Draft, table: str, made: int, key: str) -> None:
        self._latest[table, published_schema(draft, table)] = max(self.latest(draft, table), (made, key))

    def evolve(self, draft: Draft, table: str, columns: Mapping[str, str], code: str, *, by_day: bool) -> str:
        """`by_day` is for a table whose days share one schema, so the same code may only add to it."""
        made, key = self.latest(draft, table)
        old = draft.lake.schema(key) if key else Schema()
        same_code = by_day and bool(key) and (bool(made) or draft.base.heads[table].code == code)
        new = old.evolve(
            columns, keep_wider=by_day, keep_missing=same_code, renames=self._renames(table, old)
        )
        if by_day and made and (retyped := new.retyped_since(old)):
            raise StepError(
                f"{retyped[0]} is {columns[retyped[0]]} here, but has another type on other days; cast it"
            )
        key = draft.lake.documents.keep(new)
        self.notice(draft, table, max(time.time_ns(), made + 1), key)
        return key

    def breaks_history(self, draft: Draft, table: str) -> bool:
        """Whether a column's type changed so that the table's published days cannot be read as it."""
        published = published_schema(draft, table)
        if not published:
            return False
        old, new = draft.lake.schema(published), draft.lake.schema(draft.heads[table].schema)
        return bool(new.retyped_since(old, self._renames(table, old)))

    def hides(self, draft: Draft, part: TableDay) -> bool:
        """Whether a day has values for a column that has since been dropped and added again."""
        return bool(
            draft.lake.schema(draft.heads[part.table].schema).retyped_since(draft.lake.schema(part.schema))
        )

    def would_break_history(self, draft: Draft, source: str) -> bool:
        """As `breaks_history`, for a source whose contract has yet to be applied."""
        published = published_schema(draft, source)
        old = draft.lake.schema(published) if published else Schema()
        columns = {
            name: str(parse_type(c.sql_type)) for name, c in self._sources[source].contract.columns.items()
        }
        renames = self._renames(source, old)
        return bool(old.evolve(columns, keep_wider=True, renames=renames).retyped_since(old, renames))

    def _renames(self, table: str, old: Schema) -> dict[str, str]:
        columns = self._sources[table].contract.columns if table in self._sources else {}
        aliases = {
            header_key(a): name for name, c in columns.items() if name not in old.names for a in c.aliases
        }
        return {name: aliases[header_key(name)] for name in old.names if header_key(name) in aliases}


def published_schema(draft: Draft, table: str) -> str:
    head = draft.base.heads.get(table)
    return head.schema if head and table not in draft.afresh else ""
