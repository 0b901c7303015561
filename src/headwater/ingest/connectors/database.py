"""The connector for SQL databases."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlglot import Dialect

from headwater.ingest.connectors.bounds import Bounds, SqliteBounds
from headwater.ingest.connectors.connector import Connector, Kept
from headwater.ingest.connectors.query_origin import query_origin
from headwater.ingest.fetch_errors import RequestRefused, Unavailable
from headwater.ingest.formats.json_records import parse_json, to_json
from headwater.lineage.origins import Origin
from headwater.project.code import digest
from headwater.project.remotes import Sql
from headwater.state import documents
from headwater.state.deliveries import Delivery
from headwater.state.engines import may_pass, parse_url

_SQLGLOT_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
_NOT_A_PATH = re.compile(r":memory:|\w{2,}:")


class DatabaseQuery(Connector):
    """Runs a contract's query, and keeps the resulting rows as one file of JSON Lines."""

    def fetch(self, day: date | None) -> list[Kept]:
        try:
            kept = self._keep(self.describe(day), lambda partial: self._write(partial, day))
            if not self.scratch and self._origin:
                documents.remember(self._lake.database, {self._origin_key(kept.sha256): self._origin})
        except sa.exc.DBAPIError as error:
            if self._bounds.problem:
                raise RequestRefused(self._bounds.problem) from None
            message = str(error.orig).strip().splitlines()[0]
            raise (Unavailable if may_pass(error) else RequestRefused)(message) from None
        except ImportError as error:
            raise RequestRefused(f"its database driver is not installed: {error}") from None
        except (sa.exc.SQLAlchemyError, ValueError) as error:
            raise RequestRefused(str(error).splitlines()[0]) from None
        return [kept]

    def describe(self, day: date | None) -> str:
        return f"sql/{self._name}/{day or 'all'}.jsonl"

    def origin(self, files: Sequence[Delivery]) -> Origin:
        """Return the tables that the query read.

        They were recorded as it ran, so a rebuild needs neither the database nor its secrets.
        """
        keys = [self._origin_key(file.sha256) for file in reversed(files)]
        noted = (documents.recall(self._lake.database, Origin, key) for key in keys)
        return next(filter(None, noted), None) or super().origin(files)

    def close(self) -> None:
        if "_engine" in self.__dict__:
            self._engine.dispose()

    @property
    def _sql(self) -> Sql:
        assert self._contract.sql is not None
        return self._contract.sql

    @cached_property
    def _engine(self) -> sa.Engine:
        url = parse_url(self.secrets.fill_url(self._sql.url))
        backend = url.get_backend_name()
        if url.host and "@" in f"{url.host}{url.database}":  # part of a password would pass for the host
            raise RequestRefused("its url has an @ in the password, which must be written as %40")
        options: dict[str, object] = {"connect_timeout": 30} if backend in ("postgresql", "mysql") else {}
        exact = {}
        if backend in ("sqlite", "duckdb") and url.database and not _NOT_A_PATH.match(url.database):
            url = url.set(database=str(self._settings.root / url.database))
            if backend == "duckdb":  # so that a missing file is not made, and others can read it
                options["read_only"] = True
        if backend == "postgresql":
            # Left to the driver, numbers inside JSON would become floats, and text of no declared encoding bytes.
            exact = {"json_deserializer": _parse}
            options["client_encoding"] = url.query.get("client_encoding", "utf8")
        return sa.create_engine(url, hide_parameters=True, connect_args=options, **exact)

    @cached_property
    def _dialect(self) -> str:
        """The name that sqlglot has for this database's SQL, which is empty for one that it does not know."""
        name = _SQLGLOT_NAMES.get(self._engine.name, self._engine.name)
        return name if Dialect.get(name) else ""

    @cached_property
    def _bounds(self) -> Bounds:
        kind = SqliteBounds if self._dialect == "sqlite" else Bounds
        return kind(self._contract, self._settings.timezone, self._dialect)

    @cached_property
    def _origin(self) -> Origin | None:
        with self._engine.connect() as connection:
            return query_origin(connection, self._sql.query, self._dialect)

    def _origin_key(self, sha256: str) -> str:
        return digest("origin", self._name, self._sql.url, self._sql.query, sha256)

    def _write(self, path: Path, day: date | None) -> None:
        # The connection is closed without a commit, so the query can change nothing.
        with self._engine.connect() as connection, path.open("w", encoding="utf-8", newline="\n") as file:
            connection.execution_options(postgresql_readonly=True)
            self._prepare(connection)
            result = self._bounds.execute(connection, day)
            file.writelines(to_json(record) + "\n" for record in self._records(connection, result))

    def _prepare(self, connection: sa.Connection) -> None:
        if self._engine.name in ("postgresql", "duckdb"):
            # A zone's name is checked when the project is read, and holds no quote.
            connection.exec_driver_sql(
                f"set {'local ' * (self._dialect == 'postgres')}TimeZone = '{self._bounds.zone}'"
            )
        if self._engine.driver == "psycopg":
            from headwater.ingest.connectors import postgres

            postgres.prepare(connection)

    def _records(
        self, connection: sa.Connection, result: sa.CursorResult[Any]
    ) -> Iterator[dict[str, object]]:
        names = list(result.keys())
        declared = [self._contract.column_named(name) for name in names]
        conversions: dict[int, Callable[[Any], object]] = {}
        if self._engine.driver == "psycopg":
            from headwater.ingest.connectors import postgres

            types = [column[1] for column in result.cursor.description]
            columns = [self._contract.columns[name] if name else None for name in declared]
            conversions = postgres.conversions(connection, types, columns)
        first: dict[str, int] = {}
        repeats = [(n, first[name]) for n, name in enumerate(names) if first.setdefault(name, n) != n]
        for position in (position for position, _ in repeats if not declared[position]):
            names[position] += f"_{position + 1}"
        for row in result:
            for position, earlier in repeats:
                if declared[position] and row[position] != row[earlier]:
                    raise RequestRefused(
                        f"the query returns two columns named '{names[position]}', and their values differ. "
                        "Select only one, or rename one with AS"
                    )
            record = dict(zip(names, row, strict=True))
            for position, convert in conversions.items():
                if row[position] is not None:
                    record[names[position]] = convert(row[position])
            yield record


def _parse(text: str | bytes) -> object:
    return parse_json(text if isinstance(text, str) else bytes(text).decode())
