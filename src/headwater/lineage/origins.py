"""Names the datasets that a source is read from, as other OpenLineage producers name them."""

import re
from dataclasses import dataclass, replace

import sqlalchemy as sa

from headwater.lineage.columns import DELIVERY, ColumnLineage, Link, Use
from headwater.lineage.derivations import ANY_COLUMN
from headwater.project.contracts import Contract

_SCHEMES = {"postgresql": "postgres", "mariadb": "mysql"}
_PORTS = {"postgres": 5432, "mysql": 3306, "mssql": 1433, "oracle": 1521, "redshift": 5439}


@dataclass(frozen=True)
class Origin:
    """The datasets that a delivery was read from: files, an API's endpoint, or the tables of a query."""

    namespace: str
    names: tuple[str, ...]
    query: ColumnLineage | None = None  # how a query made its columns. Its links' tables are among the names

    @classmethod
    def at(cls, address: str) -> "Origin":
        """Return the origin for a path or a URL, without its credentials or query."""
        path = address.removeprefix("file://")
        remote = re.match(r"(\w+://)(?:[^/]*@)?([^/?#]*)/?([^?]*)", path)
        return cls(remote[1] + remote[2], (remote[3] or "/",)) if remote else cls("file", (path,))

    def traced(self, lineage: ColumnLineage, contract: Contract) -> ColumnLineage:
        """Return a source's lineage with each link to its delivery followed through the query."""
        if self.query is None:
            return lineage
        made = {contract.column_named(name): links for name, links in self.query.columns.items()}
        unknown = tuple(Link(name, ANY_COLUMN, Use.OPAQUE) for name in self.names)

        def followed(links: tuple[Link, ...]) -> set[Link]:
            return {
                Link(
                    link_name(inner.table), inner.column, inner.use if link.use is Use.IDENTITY else link.use
                )
                for link in links
                for inner in made.get(link.column, unknown)
            }

        rows = followed(lineage.rows) | {
            replace(link, table=link_name(link.table)) for link in self.query.rows
        }
        columns = {name: tuple(sorted(followed(links))) for name, links in lineage.columns.items()}
        return replace(lineage, columns=columns, rows=tuple(sorted(rows)))


def link_name(name: str) -> str:
    """Return the name that a link gives a table outside the lake, prefixed so that it matches none inside."""
    return f"{DELIVERY}:{name}"


def database_namespace(url: sa.URL) -> str:
    """Return the OpenLineage namespace of a database server."""
    scheme = _SCHEMES.get(url.get_backend_name(), url.get_backend_name())
    port = url.port or _PORTS.get(scheme)
    return f"{scheme}://{url.host}{f':{port}' if port else ''}" if url.host else scheme


def table_name(url: sa.URL, database: str, schema: str, table: str) -> str:
    """Return the OpenLineage name of a table in a database."""
    if url.get_backend_name() in ("mysql", "mariadb"):  # their schemas are their databases
        return f"{schema}.{table}"
    if url.get_backend_name() in ("sqlite", "duckdb"):
        schema = schema.rpartition(".")[2]
        return f"{database}.{table}" if schema == "main" else f"{database}.{schema}.{table}"
    return f"{database}.{schema}.{table}"
