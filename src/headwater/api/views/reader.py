"""`Reader`, through which every page reads the project."""

from copy import copy
from functools import cache, cached_property
from pathlib import Path

from headwater.access.graph import VisibleGraph
from headwater.access.rights import Access
from headwater.api.project import Project
from headwater.lake.store import Lake
from headwater.lineage.tags import Tags, tags_stamp
from headwater.project.policies import Person, load_policies


class Reader:
    """A project that a server keeps open, with the access rights of one person."""

    def __init__(self, project: Project, lake: Lake) -> None:
        self.project, self.settings = project, project.settings
        self.lake, self.database = lake, lake.database
        self._person = Person("")
        self._tags: dict[str, Tags] = {}  # a cache, which every copy from `seen_by` shares

    @classmethod
    def open(cls, path: Path) -> "Reader":
        project = Project(path)
        return cls(project, Lake(project.settings))

    def seen_by(self, person: Person) -> "Reader":
        """Return a copy for one request by this person. The policies are read anew, so an edit applies at once."""
        seen = copy(self)
        seen._person = person
        for own in ("access", "graph"):
            vars(seen).pop(own, None)
        return seen

    def on_branch(self, run_id: str) -> "Reader":
        """Return a copy for the same person, with the lineage and tags of the branch that this run builds."""
        seen = self.seen_by(self._person)
        seen.lake, seen._tags = self.lake.on_branch(run_id), {}
        seen.database = seen.lake.database
        return seen

    @cached_property
    def access(self) -> Access:
        stamp = tags_stamp(self.settings, self.database)
        if (tags := self._tags.get(stamp)) is None:
            self._tags.clear()
            tags = self._tags[stamp] = Tags(self.settings, self.database)
        return Access(
            self.settings, self.database, load_policies(self.settings.root), self._person, tags=tags
        )

    @cached_property
    def graph(self) -> VisibleGraph:
        return VisibleGraph(self.database, self.access)

    def pipelines_of(self, table: str) -> set[str]:
        """Return the pipelines that have built a table, whether or not they published it."""
        return {made.pipeline for made in self.access.tags.builds(table) if made.pipeline}


@cache
def open_reader(path: Path) -> Reader:
    """Return the reader of the project in a folder. It is opened once in each process."""
    return Reader.open(path)
