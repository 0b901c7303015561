"""The verb that builds GX's Data Docs."""

from datetime import date
from os import PathLike
from pathlib import Path

from headwater.api.base import Base, Day
from headwater.project.days import parse_day


class Documenting(Base):
    def data_docs(
        self, folder: str | PathLike[str] | None = None, *, first: Day | None = None, last: Day | None = None
    ) -> Path:
        """Write a static site of the suites and each day's latest results, and return its index page."""
        from headwater.api.data_docs_site import build_site

        place = Path(folder) if folder else self.settings.state / "data_docs"
        days = parse_day(first) if first else date.min, parse_day(last) if last else date.max
        with self._context() as context:
            return build_site(context, place.resolve(), *days)
