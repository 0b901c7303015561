"""The tags that a checkout's models and jobs have, and that no run has recorded yet.

They are kept in a file in the checkout, so they mask values there at once and change nothing for anyone else.
"""

from collections.abc import Collection
from pathlib import Path

from headwater.project.files import written_whole
from headwater.project.settings import Settings
from headwater.project.tables import Table
from headwater.state import codec, declared_tags
from headwater.state.database import Database
from headwater.state.declared_tags import DeclaredTags


def of_checkout(settings: Settings) -> dict[str, DeclaredTags]:
    """Return the checkout's unrecorded tags, by table."""
    path = _path(settings)
    return codec.load(dict[str, DeclaredTags], path.read_bytes()) if path.exists() else {}


def note(settings: Settings, database: Database, tables: Collection[Table]) -> None:
    """Update the checkout's file of unrecorded tags from the tables that have just been loaded."""
    ahead = declared_tags.changes(database, tables, declared_tags.tightened)
    unrecorded = {
        t.name: declared_tags.updated(DeclaredTags(), t.tags, t.notes) for t in tables if t.name in ahead
    }
    if unrecorded != of_checkout(settings):
        settings.state.mkdir(exist_ok=True)
        with written_whole(_path(settings)) as partial:
            partial.write_text(codec.dump(unrecorded), encoding="utf-8")


def _path(settings: Settings) -> Path:
    return settings.state / "unrecorded_tags.json"
