"""The connector for pushed rows."""

from collections.abc import Collection, Iterator
from datetime import date
from pathlib import Path

from headwater.ingest.connectors.connector import Connector, Kept
from headwater.lake.drafts import Draft, Published
from headwater.state import deliveries, listings, pushes
from headwater.state.pushes import PushSegment


class Pushed(Connector):
    """Turns a source's accepted pushes into files, called segments, so that they load like any other delivery."""

    is_remote = False

    def fetch(self, day: date | None) -> list[Kept]:
        """Seal the pushes that came since the day's last fetch into one more segment, and return all its segments."""
        database = self._lake.database
        for waiting in pushes.latest(database, self._name):
            if day in (waiting, None):
                self._seal(waiting)
        found = (segment.delivery for segment in pushes.segments(database, self._name, day))
        return [Kept(file.file, file.sha256, file.size) for file in found]

    def dates(self) -> set[date]:
        """Return the days that have unpublished rows."""
        days = set(pushes.latest(self._lake.database, self._name))
        published = Draft(Published(self._lake, only=[self._name]))
        return days | {segment.day for segment in unpublished(published, self._name)}

    def describe(self, day: date | None) -> str:
        return f"{pushes.folder(self._name, day)}/*.jsonl"

    def _seal(self, day: date) -> None:
        """Write the day's waiting pushes to one new segment."""
        from headwater.ingest.formats.pushed import joined, sent_size, unpack

        database, sizes = self._lake.database, list[int]()

        def waiting() -> Iterator[bytes]:
            for push in pushes.waiting(database, self._name, day, last):
                sizes.append(sent_size(lines := unpack(push)))
                yield lines

        def write(path: Path) -> None:
            with path.open("wb") as file:
                file.writelines(joined(waiting()))
                # The same bytes twice would be one delivery, and the same rows may well be pushed twice.
                file.write(b"\n" * len(pushes.segments(database, self._name, day)))

        with database.locks.hold(f"sealing-{self._name}"):
            if last := pushes.latest(database, self._name).get(day, 0):
                kept = self._keep(PushSegment(self._name, day, last, "", 0).delivery.file, write)
                self._lake.storage.make_durable([self._lake.delivery_path(kept.sha256)])
                segment = PushSegment(self._name, day, last, kept.sha256, kept.size)
                deliveries.register(database, [segment.delivery])
                pushes.seal(database, segment, sum(sizes))


def unpublished(draft: Draft, source: str, segments: list[PushSegment] | None = None) -> list[PushSegment]:
    """Return those of a source's segments whose rows the draft lacks."""
    database = draft.lake.database
    loaded = deliveries.lookup(
        database, (number for partition in draft.read(source) for number in partition.deliveries)
    )
    taken = {file.file for file in loaded.values()}
    listed = pushes.segments(database, source) if segments is None else segments
    return [segment for segment in listed if segment.delivery.file not in taken]


def stranded(draft: Draft, pushed: Collection[str]) -> dict[str, tuple[date, ...]]:
    """Return, by source, the days with accepted rows that no run will load, as the source no longer takes pushes.

    `pushed` names the sources that still do.
    """
    database, found = draft.lake.database, {}
    for name in (name for name in pushes.sources(database) if name not in pushed):
        was_dropped = not draft.has(name) and listings.versions(database, name, None, 1)
        days = {*pushes.latest(database, name), *(segment.day for segment in unpublished(draft, name))}
        if days and not was_dropped:
            found[name] = tuple(sorted(days))
    return found
