"""Tells the tables that dbt code uses as scratch from those whose rows it means to keep.

dbt's database is thrown away after a run, and only models, seeds and snapshots are published from it.
"""

import re
from collections.abc import Iterable
from typing import Any

from headwater.dbt.effects.statements import Statement


class SideTables:
    """The tables and views that one node writes to, other than its own and temporary ones."""

    def __init__(self) -> None:
        self._fresh: set[str] = set()  # made or emptied here, so they hold nothing of an earlier run
        self._unread: set[str] = set()
        self.added_to: set[str] = set()  # under plain dbt, these would hold rows of earlier runs too

    @property
    def lost(self) -> set[str]:
        """The tables whose rows would be lost: those that the node never reads, or adds to from run to run."""
        return self._unread | self.added_to

    def note_reads(self, statement: Statement) -> None:
        self._unread = {name for name in self._unread if name.partition(".")[2] not in statement.names_read}

    def assume_read(self) -> None:
        """Count every table written so far as read, where the statements that would read them cannot be seen."""
        self._unread.clear()

    def note_write(self, name: str, statement: Statement) -> None:
        words = statement.words
        if statement.verb == "drop" or statement.new_name:
            for names in (self._fresh, self._unread, self.added_to):
                if name in names and statement.new_name:
                    names.add(f"{name.partition('.')[0]}.{statement.new_name}")
                names.discard(name)
            self._fresh.add(name)
        elif statement.verb == "truncate" or (statement.verb == "delete" and "where" not in words):
            self._fresh.add(name)
            self._unread.discard(name)
            self.added_to.discard(name)
        elif statement.verb == "create":
            if not statement.keeps_existing:
                self._fresh.add(name)
            if "as" in words:
                self._unread.add(name)
        elif statement.verb != "alter":
            (self._unread if name in self._fresh else self.added_to).add(name)


def unnamed_by_models(tables: Iterable[str], manifest: Any) -> list[str]:
    """Return those of on-run-start's tables that no model names. The others are inputs of this run, so are not lost."""
    if not (tables := list(tables)):
        return []
    models = [node for node in manifest.nodes.values() if node.resource_type != "operation"]
    macros = (manifest.macros[macro].macro_sql for node in models for macro in node.depends_on.macros)
    words = set(re.findall(r"\w+", " ".join([*(node.raw_code for node in models), *macros]).lower()))
    return [name for name in tables if name.partition(".")[2] not in words]
