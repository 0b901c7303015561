"""The tags that the project's files declare, stored so that they can be read without loading dbt."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from headwater.project.code import digest
from headwater.project.tables import ColumnNote, Table
from headwater.state import codec, schema
from headwater.state.database import Database, insert_missing

_DECLARED = schema.declared_tags


@dataclass(frozen=True)
class DeclaredTags:
    """The declared tags of one table and of its columns."""

    tags: tuple[str, ...] = ()
    columns: dict[str, ColumnNote] = field(default_factory=dict)  # only those with tags to give or drop


Merge = Callable[[DeclaredTags, tuple[str, ...], dict[str, ColumnNote]], DeclaredTags]


def of_all(database: Database) -> dict[str, DeclaredTags]:
    rows = database.rows(sa.select(_DECLARED.c.name, _DECLARED.c.body).order_by(_DECLARED.c.name))
    return {name: codec.load(DeclaredTags, body) for name, body in rows}


def updated(earlier: DeclaredTags, tags: tuple[str, ...], notes: dict[str, ColumnNote]) -> DeclaredTags:
    """Return the tags as they are declared now.

    A column that is no longer declared keeps its tags, since earlier days still hold its values.
    """
    gone = {name: ColumnNote(tags=note.tags) for name, note in earlier.columns.items()}
    now = {name: ColumnNote(tags=note.tags, drop_tags=note.drop_tags) for name, note in notes.items()}
    columns = {name: note for name, note in (gone | now).items() if note.tags or note.drop_tags}
    return replace(earlier, tags=tags, columns=columns)


def tightened(earlier: DeclaredTags, tags: tuple[str, ...], notes: dict[str, ColumnNote]) -> DeclaredTags:
    """Return the earlier tags with the new ones added. No tag is removed, and none is newly dropped."""
    columns = dict(earlier.columns)
    for name, note in notes.items():
        was = columns.get(name, ColumnNote())
        dropped = tuple(tag for tag in was.drop_tags if tag in note.drop_tags)
        columns[name] = ColumnNote(tags=tuple(dict.fromkeys((*was.tags, *note.tags))), drop_tags=dropped)
    return updated(DeclaredTags(), tuple(dict.fromkeys((*earlier.tags, *tags))), columns)


def changes(database: Database, tables: Iterable[Table], merge: Merge) -> dict[str, DeclaredTags]:
    """Return the declarations of those of the tables for which `merge` changes what is recorded."""
    known = of_all(database)
    return {
        table.name: now
        for table in tables
        if (now := merge(earlier := known.get(table.name, DeclaredTags()), table.tags, table.notes))
        != earlier
    }


def stamp(database: Database) -> str:
    """Return a digest that changes whenever the recorded tags do."""
    return digest(*database.rows(sa.select(_DECLARED.c.name, _DECLARED.c.body).order_by(_DECLARED.c.name)))


def keep(database: Database, tables: Iterable[Table], merge: Merge = updated) -> bool:
    """Record the tables' tags for everyone who uses the lake. Returns whether any changed."""
    news = {name: codec.dump(now) for name, now in changes(database, tables, merge).items()}
    if news:
        with database.transaction() as connection:
            connection.execute(sa.delete(_DECLARED).where(_DECLARED.c.name.in_(news)))
            insert_missing(connection, _DECLARED, [{"name": n, "body": body} for n, body in news.items()])
    return bool(news)
