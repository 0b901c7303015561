"""A catalog that a test fills with entries."""

from datetime import UTC, datetime

import headwater
from headwater.state import entries, schema
from headwater.state.database import Database
from headwater.state.entries import Entry, EntryColumn, EntryKind

NOW = datetime.now(UTC)


def table(name, description="", columns="", **others):
    fields = tuple(EntryColumn(c.rstrip("!"), tags=("pii",) if "!" in c else ()) for c in columns.split())
    return Entry(name, EntryKind.TABLE, description=description, columns=fields, **others)


class Catalog:
    def __init__(self, root, *found):
        root.mkdir(exist_ok=True)
        (root / "headwater.yml").touch()
        self.root, self.project = root, headwater.open(root)
        self.database = Database(self.project.settings)
        self.supply(*found)

    def supply(self, *found):
        entries.supply(self.database, "test", found)

    def use(self, name, queries):
        self.database.add_missing(schema.table_uses, [{"name": name, "day": NOW.date(), "queries": queries}])

    def names(self, query, **options):
        return [result.name for result in self.project.search(query, **options).results]
