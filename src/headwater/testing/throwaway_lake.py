"""Runs a project's pipelines on a test's own deliveries, in a copy that has a lake of its own."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path

from headwater.api import Project
from headwater.execute.results import RunResult
from headwater.lake import duck
from headwater.project.contracts import Source
from headwater.project.days import parse_day
from headwater.project.errors import UsageError, suggest
from headwater.project.settings import load_settings
from headwater.testing.isolation import copy_project, isolated_process, landing_folder, write_local_contract
from headwater.testing.rows import GivenRows, Row, as_dicts, load_rows


class ThrowawayLake:
    """The `lake` fixture: a copy of the project that has only the deliveries that the test makes.

    `root` is the copy's folder, and `project` is what `headwater.open` gives for it.
    """

    def __init__(self, project: Project, sources: Mapping[str, Source]) -> None:
        self.project, self.root, self._sources = project, project.settings.root, sources

    def deliver(self, source: str, day: date | str, rows: GivenRows) -> None:
        """Make these rows a source's delivery for a day, in place of any earlier one. Pushed rows are added."""
        found = self._source(source)
        table, contract = found.table.name, found.contract
        if contract.push:
            self._push(found, day, as_dicts(table, rows))
            return
        columns = {name: column.sql_type for name, column in contract.columns.items()}
        with duck.connect(
            self.project.settings.state / "scratch", self.project.settings.timezone
        ) as connection:
            query = load_rows(connection, table, columns, as_dicts(table, rows))
            file = self._emptied_folder(found, day) / "rows.parquet"
            connection.execute(f"copy ({query}) to {duck.literal(file)}")
        write_local_contract(self.root, found, keep_layout=False)

    def deliver_file(self, source: str, day: date | str, file: str | PathLike[str]) -> None:
        """As `deliver`, with a file in the sender's own format, which is read as the contract says."""
        found, path = self._source(source), Path(file)
        content = path.read_bytes()
        if found.contract.push:
            self._push(found, day, content)
            return
        (self._emptied_folder(found, day) / path.name).write_bytes(content)
        write_local_contract(self.root, found, keep_layout=True)

    def run(self, pipeline: str, first: date | str, last: date | str | None = None) -> RunResult:
        """Run a day, or a range with both ends included, through every stage and gate."""
        return self.project.run(pipeline, first, last)

    def publish(self, pipeline: str, first: date | str, last: date | str | None = None) -> RunResult:
        """As `run`, but fail the test, with the findings, if a day is held or is waiting for a delivery."""
        result = self.run(pipeline, first, last)
        if not result.settled:
            lines = (
                line
                for outcome in result.days
                for line in (f"{outcome.day} is {outcome.status}", *(f"  {f}" for f in outcome.findings))
            )
            raise AssertionError("\n".join(lines))
        return result

    def rows(self, query: str) -> list[Row]:
        """Return the rows of a query over the published tables."""
        return list(self.project.sql(query).to_pylist())

    def _source(self, name: str) -> Source:
        table = f"raw.{name.rpartition('.')[2]}"
        if table not in self._sources:
            raise UsageError(f"There is no source {table}.{suggest(table, self._sources)}")
        return self._sources[table]

    def _push(self, source: Source, day: date | str, rows: bytes | list[Row]) -> None:
        self.project.push(source.table.name, rows, day=None if source.contract.day_from else day)

    def _emptied_folder(self, source: Source, day: date | str) -> Path:
        folder = self.root / landing_folder(source, parse_day(day))
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        return folder


@contextmanager
def throwaway_lake(project: Path, scratch: Path) -> Iterator[ThrowawayLake]:
    """Yield an empty lake for the project at or above `project`, which is copied into the folder `scratch`."""
    with isolated_process():
        sources = copy_project(load_settings(project), scratch)
        yield ThrowawayLake(Project(scratch), {source.table.name: source for source in sources})
