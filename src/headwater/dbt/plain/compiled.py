"""The compiled SQL of plain models and tests, as the outline keeps it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from headwater.dbt.building.batches import Batch

# The bounds for which a daily model is compiled. A build puts its own in their place.
ANY_BATCH: Batch = datetime(1111, 1, 11, tzinfo=UTC), datetime(1112, 2, 12, tzinfo=UTC)


@dataclass(frozen=True)
class Thresholds:
    """The settings that turn a data test's failing rows into a verdict. The defaults are dbt's."""

    fail_calc: str = "count(*)"
    warn_if: str = "!= 0"
    error_if: str = "!= 0"
    limit: int | None = None


@dataclass(frozen=True)
class CompiledNode:
    """A model or a data test whose SQL depends on nothing but the project and, for a daily model, its batch."""

    code: str
    relation_name: str | None = None  # as dbt's artifacts give it
    relation: str = ""  # of a model: the name under which dbt would create it
    materialized: str = "test"  # or table, view, or incremental for a daily model
    thresholds: Thresholds = Thresholds()  # of a test

    def code_for(self, batch: Batch | None) -> str:
        """Return the code as dbt compiles it for this batch."""
        if batch is None:
            return self.code
        return self.code.replace(str(ANY_BATCH[0]), str(batch[0])).replace(str(ANY_BATCH[1]), str(batch[1]))

    @property
    def kind(self) -> str:
        return "view" if self.materialized == "view" else "table"

    def statement(self, code: str) -> str:
        """Return the one statement that a model's materialization comes to, where its relation does not exist."""
        return f"create {self.kind} {self.relation} as (\n{code}\n)"


def without_database(sql: str, database: str) -> str:
    """Remove the database's name from the relations in compiled SQL. Strings and comments are left as they are."""
    texts = r"""'[^']*'|--[^\n]*|/\*.*?\*/|"[^"]*\""""
    qualifier = rf"""(?:"{re.escape(database)}"|\b{re.escape(database)})\.(?=(?:"[^"]+"|\w+)\.["\w])"""
    return re.sub(rf"{qualifier}|({texts})", lambda found: found[1] or "", sql, flags=re.DOTALL)
