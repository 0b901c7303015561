"""A project as a long-lived server holds it."""

from functools import cache
from pathlib import Path

from headwater.api.project import Project
from headwater.lake.store import Lake


class Reader:
    def __init__(self, path: Path) -> None:
        self.project = Project(path)
        self.settings = self.project.settings
        self.lake = Lake(self.settings)
        self.database = self.lake.database


@cache
def open_reader(path: Path) -> Reader:
    return Reader(path)
