"""Asks a SQL database for its tables, views, columns and comments. It reads no rows."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.reflection import ObjectKind

from headwater.extensions.search.catalog.texts import plain
from headwater.ingest.connectors.secrets import Secrets
from headwater.lineage.derivations import DatasetNaming
from headwater.lineage.events import Name
from headwater.lineage.origins import database_namespace, table_name
from headwater.project.errors import HeadwaterError, ProjectError, TransientError, suggest
from headwater.project.remotes import CrawledDatabase
from headwater.project.settings import PROJECT_FILE, Settings
from headwater.state.engines import may_pass, parse_url
from headwater.state.entries import Entry, EntryColumn, EntryKind

_IN_A_FILE = ("sqlite", "duckdb")
_SYSTEM_SCHEMAS = {"information_schema", "pg_catalog", "performance_schema", "mysql", "sys"}


def inspect_database(settings: Settings, name: str, declared: CrawledDatabase) -> list[Entry]:
    secrets = Secrets(settings, PROJECT_FILE)
    filled = secrets.fill_url(declared.url)
    kind: type[HeadwaterError] = ProjectError
    try:
        return _inspect(settings, name, declared, _url(settings.root, filled))
    except sa.exc.DBAPIError as error:
        kind, why = TransientError if may_pass(error) else kind, str(error.orig)
    except ImportError as error:
        why = f"its driver is not installed: {error}"
    except (sa.exc.SQLAlchemyError, ValueError) as error:
        why = str(error)
    why = secrets.redact(why).strip().partition("\n")[0].rstrip(".")
    raise kind(f"The database '{name}' was not crawled, and its entries stay as they were: {why}.")


def _url(root: Path, text: str) -> sa.URL:
    """Parse a database URL, with errors that never quote it.

    A bare @ is refused, since part of a password would pass for the host.
    """
    url = None
    with suppress(sa.exc.ArgumentError, ValueError):
        url = parse_url(text)
    if url and url.get_backend_name() in _IN_A_FILE:
        # Connecting would make an empty database, and so drop every entry.
        if not (path := root / (url.database or "")).is_file():
            raise ValueError(f"there is no file {url.database}")
        return url.set(database=str(path))
    if url is None or "@" in f"{url.host}{url.database}":
        raise ValueError(
            "its url is not DIALECT://USER:PASSWORD@HOST/NAME, with any @ in the password as %40"
        )
    return url


def _inspect(settings: Settings, name: str, declared: CrawledDatabase, url: sa.URL) -> list[Entry]:
    backend = url.get_backend_name()
    options: Mapping[str, Any] = {"connect_timeout": 30} if backend in ("postgresql", "mysql") else {}
    options = {"read_only": True} if backend == "duckdb" else options
    engine = sa.create_engine(url, connect_args=dict(options), poolclass=sa.NullPool)
    naming, namespace = DatasetNaming.of_project(settings.name), declared.namespace or database_namespace(url)
    database = name if backend in _IN_A_FILE else (url.database or name).partition("/")[0]
    # The connection is closed without a commit, so nothing can change.
    with engine.connect() as connection, warnings.catch_warnings():
        warnings.simplefilter("ignore", sa.exc.SAWarning)  # of types that SQLAlchemy does not know
        inspector = sa.inspect(connection)
        return [
            Entry(
                naming.key(Name(namespace=namespace, name=table_name(url, database, schema, table))),
                EntryKind.TABLE,
                description=comment,
                owner=declared.owner,
                tags=declared.tags,
                columns=columns,
                place=f"{name}: {schema}.{table}",
            )
            for schema in _schemas(inspector, declared)
            for table, comment, columns in _tables(inspector, schema)
        ]


def _schemas(inspector: sa.Inspector, declared: CrawledDatabase) -> list[str]:
    known = inspector.get_schema_names()
    for missing in (schema for schema in declared.schemas if schema not in known):
        raise ValueError(f"it has no schema '{missing}'.{suggest(missing, known)}")
    return list(declared.schemas) or [s for s in known if s.rpartition(".")[2].lower() not in _SYSTEM_SCHEMAS]


def _tables(inspector: sa.Inspector, schema: str) -> Iterator[tuple[str, str, tuple[EntryColumn, ...]]]:
    comments: Mapping[Any, Any] = {}
    with suppress(NotImplementedError):
        comments = inspector.get_multi_table_comment(schema, kind=ObjectKind.ANY)
    for key, columns in inspector.get_multi_columns(schema, kind=ObjectKind.ANY).items():
        fields = (
            EntryColumn(c["name"], _type(c["type"], inspector.dialect), plain(c.get("comment")))
            for c in columns
        )
        yield key[1], plain(comments.get(key, {}).get("text")), tuple(fields)


def _type(kind: sa.types.TypeEngine[Any], dialect: sa.Dialect) -> str:
    """Return a column's type as text, without an enumeration's values."""
    try:
        text = kind.compile(dialect)
    except sa.exc.CompileError:
        return ""
    return text.partition("(")[0] if "'" in text else text
