"""Loads one file under one contract, with no gate and no release."""

from dataclasses import dataclass
from datetime import date

from headwater.ingest import landing
from headwater.ingest.load import Load
from headwater.lake.store import Lake
from headwater.project.contracts import load_sources


@dataclass
class Read:
    rows: list[tuple]
    problems: list[str]

    @property
    def values(self):
        return [row[0] for row in self.rows]


def read(shop, content, columns, **settings):
    shop.source(columns=columns, **settings)
    shop.write("in", content if isinstance(content, bytes) else content.encode())
    project, day = shop.project.settings, date(2024, 1, 1)
    lake, (source,) = Lake(project), load_sources(project)
    load = Load(
        lake, source, project.timezone, {day: landing.keep(lake, shop.root, "raw.orders", day, ["in"])}
    )
    rows = load.rows().read_all().select(list(columns)).to_pylist()
    lake.database.close()
    return Read([tuple(row.values()) for row in rows], [finding.message for finding in load.findings])
