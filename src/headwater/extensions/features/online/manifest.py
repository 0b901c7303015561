"""What a store holds, and how far it has come. This is kept in the store itself."""

from dataclasses import dataclass, field

from headwater.lake.timelines import View
from headwater.project.code import digest
from headwater.state import declared_tags, erasures, releases
from headwater.state.database import Database
from headwater.state.pushes import PushPosition

PROVISIONAL_PAST = 300 * 10**6  # microseconds for which a provisional entry is kept after it gives way


@dataclass(frozen=True)
class Position:
    release: int
    run_id: str  # a lake restored from a backup uses its numbers again
    erasures: str  # an erasure changes releases in place, and need not add one
    erasing: bool
    tags: str = ""  # the stamp of the recorded tags, which can change without a release

    @classmethod
    def of_lake(cls, database: Database) -> "Position":
        erased = erasures.listed(database)
        (latest,) = releases.newest_first(database, 1)
        mark = digest(*(f"{each.at} {each.release} {each.finished}" for each in erased)) if erased else ""
        return cls(
            latest.number,
            latest.run_id,
            mark,
            not all(each.finished for each in erased),
            declared_tags.stamp(database),
        )


@dataclass(frozen=True)
class ReleasedValues:
    """One view's released values."""

    view: View
    # While this holds, its rows are the same but for those of the days that releases write, if it has days.
    basis: str


@dataclass(frozen=True)
class Freshness:
    """How far a fresh view's provisional values have come."""

    intakes: dict[str, PushPosition]  # by source
    trouble: str = ""  # why some are missing
    stuck: bool = False  # the trouble is not with the rows, so they are tried again


@dataclass(frozen=True)
class Manifest:
    position: Position
    timezone: str
    cut: int  # entries that had given way to another by this moment are left out
    shelves: dict[str, ReleasedValues]
    scrubbed: bool = True  # false from an erasure until the store's files are clear of it
    fresh: dict[str, Freshness] = field(default_factory=dict)  # by view
    personal: dict[str, list[str]] = field(default_factory=dict)  # by view, its features that are tagged pii

    @property
    def epoch(self) -> str:
        """Changes when the store may hold what it must not. Its log is then emptied, and its files are rewritten."""
        personal = [(name, own, self.shelves[name].view.withheld) for name, own in self.personal.items()]
        return digest(self.position.erasures, personal) if personal else self.position.erasures

    @property
    def views(self) -> dict[str, View]:
        return {name: shelf.view for name, shelf in self.shelves.items()}


def provisional(view: str) -> str:
    """The shelf of a fresh view's provisional values. An entity's entries there stand in for all its others."""
    return f"{view} provisional"
