"""The manifest that an online store keeps: which views it holds, and which state of the lake they are from."""

from dataclasses import dataclass, field

from headwater.extensions.features.timelines import View
from headwater.project.code import digest
from headwater.state import declared_tags, erasures, releases
from headwater.state.database import Database
from headwater.state.pushes import PushPosition

PROVISIONAL_PAST = 300 * 10**6  # microseconds for which a superseded provisional entry is kept


@dataclass(frozen=True)
class LakePosition:
    """The state of the lake that a store reflects. If the lake's differs, the store is behind."""

    release: int
    run_id: str  # a lake restored from a backup uses its numbers again
    erasures: str  # an erasure changes releases in place, and need not add one
    erasing: bool
    tags: str = ""  # the stamp of the recorded tags, which can change without a release

    @classmethod
    def of_lake(cls, database: Database) -> "LakePosition":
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
    """Describes one view's released values in the store."""

    view: View
    # While this is unchanged, the view's rows change only in the days that releases write, if it is daily.
    basis: str


@dataclass(frozen=True)
class Freshness:
    """The pushes that a fresh view's provisional values include."""

    intakes: dict[str, PushPosition]  # by source
    trouble: str = ""  # why some are missing
    stuck: bool = False  # the failure was not caused by the rows, so they are retried


@dataclass(frozen=True)
class StoreManifest:
    """Describes all that a store holds. It is stored as JSON, so its field names are a format."""

    position: LakePosition
    timezone: str
    cut: int  # entries that were superseded by this time are left out
    shelves: dict[str, ReleasedValues]
    scrubbed: bool = True  # false from an erasure until the store's files are clear of it
    fresh: dict[str, Freshness] = field(default_factory=dict)  # by view
    personal: dict[str, list[str]] = field(default_factory=dict)  # by view, its features that are tagged pii

    @property
    def epoch(self) -> str:
        """A digest that changes with erasures and personal tags.

        A change empties the log and rewrites the store's files.
        """
        personal = [(name, own, self.shelves[name].view.withheld) for name, own in self.personal.items()]
        return digest(self.position.erasures, personal) if personal else self.position.erasures

    @property
    def views(self) -> dict[str, View]:
        return {name: shelf.view for name, shelf in self.shelves.items()}


def provisional(view: str) -> str:
    """Return the name of the shelf for a view's provisional values. An entity's entries there override its others."""
    return f"{view} provisional"
