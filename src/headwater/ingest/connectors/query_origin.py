"""Finds the tables that a source's query reads, and the columns of theirs that make each of its own."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import Node, lineage
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from headwater.lineage.columns import ColumnLineage, Link, Use
from headwater.lineage.derivations import ANY_COLUMN
from headwater.lineage.origins import Origin, database_namespace, table_name
from headwater.project.sql_parameters import replace_parameters

_CLAUSES = {exp.Where: Use.FILTER, exp.Having: Use.FILTER, exp.Join: Use.JOIN, exp.Group: Use.GROUP_BY}
_SCHEMA_ON_PATH = sa.text(
    "select nspname from pg_class c join pg_namespace n on n.oid = c.relnamespace "
    "where relname = :name and pg_table_is_visible(c.oid)"
)


def query_origin(connection: sa.Connection, query: str, dialect: str) -> Origin | None:
    """Return the tables and columns that a query reads, or None if there are none or they cannot be determined."""
    with suppress(SqlglotError, sa.exc.SQLAlchemyError), warnings.catch_warnings():
        warnings.simplefilter("ignore", sa.exc.SAWarning)  # of types that SQLAlchemy does not know
        parsed = sqlglot.parse_one(replace_parameters(query, lambda name: "(null)"), dialect)
        return _origin(connection, normalize_identifiers(parsed, dialect), dialect)
    return None


def _origin(connection: sa.Connection, query: exp.Expr, dialect: str) -> Origin | None:
    url, inspector = connection.engine.url, sa.inspect(connection)
    database = (url.database or "").partition("/")[0]
    if dialect in ("sqlite", "duckdb"):
        database = Path(url.database or "").stem
    elif dialect == "postgres":
        database = connection.execute(sa.text("select current_database()")).scalar_one()
    schemas: dict[str, dict[str, dict[str, str]]] = {}
    for table in _tables(query):
        if not table.db and dialect == "postgres":
            table.set("db", exp.to_identifier(connection.scalar(_SCHEMA_ON_PATH, {"name": table.name}), True))
        table.set("db", exp.to_identifier(table.db or inspector.default_schema_name, quoted=True))
        table.meta["dataset"] = table_name(url, table.catalog or database, table.db, table.name)
        with suppress(sa.exc.NoSuchTableError):
            columns = {
                _quoted(c["name"], dialect): "unknown" for c in inspector.get_columns(table.name, table.db)
            }
            schemas.setdefault(_quoted(table.db, dialect), {})[_quoted(table.name, dialect)] = columns
    names = tuple(sorted({table.meta["dataset"] for table in _tables(query)}))
    if not names:
        return None
    traced = ColumnLineage({})
    with suppress(SqlglotError):
        traced = _traced(qualify(query, dialect=dialect, schema=dict(schemas)), dialect)
    linked = {link.table for links in (traced.rows, *traced.columns.values()) for link in links}
    others = tuple(Link(name, ANY_COLUMN, Use.OPAQUE) for name in names if name not in linked)
    return Origin(database_namespace(url), names, ColumnLineage(traced.columns, traced.rows + others))


def _quoted(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)


def _tables(query: exp.Expr) -> list[exp.Table]:
    """Return the tables and views that a query reads, leaving out its CTEs and table functions."""
    return [
        source
        for scope in traverse_scope(query)
        for source in scope.sources.values()
        if isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)
    ]


def _traced(query: exp.Expr, dialect: str) -> ColumnLineage:
    if query.find(exp.Lateral, exp.TableColumn):  # sqlglot would link these to the wrong columns, or to none
        return ColumnLineage({})
    outputs = lineage(None, query, {}, dialect=dialect, scope=traverse_scope(query)[-1], copy=False)
    assert isinstance(outputs, dict)
    columns = {name: tuple(sorted(set(_links(node, Use.IDENTITY)))) for name, node in outputs.items()}
    rows = {link for scope in traverse_scope(query) for link in _row_links(scope, dialect)}
    return ColumnLineage(columns, tuple(sorted(rows)))


def _links(node: Node, use: Use) -> Iterator[Link]:
    expression = node.expression
    if isinstance(expression, exp.Table):
        if name := expression.meta.get("dataset"):
            yield Link(name, exp.to_column(node.name).name, use)
        return
    if use in (Use.IDENTITY, Use.TRANSFORMATION) and not isinstance(expression.unalias(), exp.Column):
        use = Use.AGGREGATION if expression.find(exp.AggFunc) else Use.TRANSFORMATION
    for inner in node.downstream:
        yield from _links(inner, use)


def _row_links(scope: Scope, dialect: str) -> Iterator[Link]:
    for column in scope.columns:
        use = _CLAUSES.get(type(clause)) if (clause := column.find_ancestor(*_CLAUSES, exp.Select)) else None
        source = scope.sources.get(column.table)
        if use and isinstance(source, exp.Table) and "dataset" in source.meta:
            yield Link(source.meta["dataset"], column.name, use)
        elif use and isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            node = lineage(column.copy(), source.expression, {}, dialect=dialect, scope=source, copy=False)
            assert isinstance(node, Node)
            yield from _links(node, use)
