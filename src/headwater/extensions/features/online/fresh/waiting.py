"""A table of a source's waiting rows: those that were pushed, are in no release yet, and are not held."""

from contextlib import suppress
from datetime import date

import duckdb
import pyarrow as pa

from headwater.ingest.load import typed
from headwater.ingest.pushing.live import accepted_rows, accepted_since
from headwater.lake.drafts import Draft
from headwater.lake.duck import Connection, quote
from headwater.project.contracts import Source
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY
from headwater.state.pushes import PushPosition

_PUSH = "_push"  # the number of the last push in the load that added the row
# SQL may count rows by their ids, or break ties by them. These are above all real ones, and in order of arrival.
_FIRST_ID = 9223 * 10**15


class WaitingRows:
    """One source's waiting rows, which grow with each push. It is valid for one release and one set of held days."""

    def __init__(self, connection: Connection, draft: Draft, source: Source, timezone: str) -> None:
        self._connection, self._draft, self._timezone = connection, draft, timezone
        self.source = source
        self.days: dict[date, int] = {}  # each with the push that its first rows were loaded with
        self._table, self._last, self._rows = quote(f"waiting {source.table.name}"), -1, 0

    def load(self, intake: PushPosition) -> None:
        if intake.last <= self._last:
            return
        given = (self._draft, self.source, self._timezone)
        new = accepted_since(*given, self._last, intake) if self._last >= 0 else None
        adding = f"insert into {self._table}"
        if new is None:
            new, adding = accepted_rows(*given, intake), f"create or replace table {self._table} as"
            self.days, self._rows = {}, 0
        ids = pa.arange(_FIRST_ID + self._rows, _FIRST_ID + self._rows + new.num_rows)
        self._connection.register("arrived", new.set_column(new.schema.get_field_index(ROW_ID), ROW_ID, ids))
        rows = typed(self.source.contract, "arrived")
        self._connection.execute(f"{adding} select *, {intake.last}::bigint as {_PUSH} from ({rows})")
        self._connection.unregister("arrived")
        self.days = dict.fromkeys(new[DAY].unique().to_pylist(), intake.last) | self.days
        self._last, self._rows = intake.last, self._rows + new.num_rows

    @property
    def rows(self) -> str:
        return f"select * exclude ({_PUSH}) from {self._table}"

    def index(self, column: str) -> None:
        """Index a column, so that an entity's rows are found without a scan."""
        name = quote(f"{self.source.table.name} by {column}")
        with suppress(duckdb.InvalidTypeException):  # a list or a struct
            self._connection.execute(f"create index if not exists {name} on {self._table} ({quote(column)})")

    def after(self, push: int) -> str:
        """Return a query for the rows of the pushes after `push`. It may include earlier rows too."""
        return f"from {self._table} where {_PUSH} > {push}"
