"""The verbs that write and check a project's files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.api.base import Base
from headwater.project.errors import UsageError

if TYPE_CHECKING:
    from headwater.authoring.check import Checked
    from headwater.authoring.dbt_contracts import WrittenContracts
    from headwater.authoring.odcs import Carried


class Authoring(Base):
    def new_source(
        self,
        name: str,
        sample: str | PathLike[str],
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        headers: Mapping[str, str] | None = None,
        records: str | None = None,
        day: date | None = None,
    ) -> tuple[list[str], date | None]:
        """Scaffold PIPELINE.NAME from a delivery, and from the other days' files that lie with it.

        `sample` may also be a folder, a glob or an HTTP address. An address is sent `headers`, and asked for `day`
        if it has {date}; `records` says which of its answer's lists to load.
        Returns the files written, and the day of the delivery.
        """
        from headwater.authoring.new_source import new_source
        from headwater.authoring.web_source import WebRequest, is_address

        if isinstance(sample, str) and is_address(sample):
            return new_source(
                self.settings, name, WebRequest(sample, headers or {}, records, day), sheet, encoding
            )
        if headers or records or day:
            raise UsageError("Headers, records and a date go only with an HTTP address.")
        return new_source(self.settings, name, Path(sample), sheet, encoding)

    def new_sources_from_dbt(self, pipeline: str) -> WrittenContracts:
        """Write a contract in this pipeline for each source that dbt declares and the lake has no table for."""
        from headwater.authoring.dbt_contracts import write_contracts

        return write_contracts(self.settings, pipeline)

    def new_job(self, name: str, reads: Sequence[str] = ()) -> list[str]:
        from headwater.authoring.new_job import new_job

        return new_job(self.settings, name, reads)

    def check(self) -> Checked:
        from headwater.access.review import check_policies
        from headwater.authoring.check import check_project
        from headwater.extensions.features.monitoring.checking import check_monitors
        from headwater.project.glossary import read_glossary

        with self._context() as context:
            return check_project(
                context,
                [check_monitors, check_policies, lambda context: read_glossary(context.settings.root)],
            )

    def export_contract(self, source: str) -> Carried:
        """`source` is NAME, raw.NAME or PIPELINE.NAME."""
        from headwater.authoring.odcs import export_source

        return export_source(self.settings, source)

    def import_contract(self, file: str | PathLike[str], pipeline: str | None = None) -> Carried:
        from headwater.authoring.odcs import import_file

        return import_file(self.settings, Path(file), pipeline)
