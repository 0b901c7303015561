"""Loads one file under one contract, with no gate and no release."""

from dataclasses import dataclass
from datetime import date

from headwater.ingest.connectors import open_connector
from headwater.ingest.load import Load
from headwater.lake.store import Lake
from headwater.project.contracts import load_sources
from headwater.state.deliveries import Delivery


@dataclass
class Read:
    rows: list[tuple]
    problems: list[str]

    @property
    def values(self):
        return [row[0] for row in self.rows]


def read(shop, content, columns, name="in.csv", **settings):
    shop.source(columns=columns, path=f"landing/{name}", load="snapshot", **settings)
    shop.write(f"landing/{name}", content if isinstance(content, bytes) else content.encode())
    project, day = shop.project.settings, date(2024, 1, 1)
    lake, (source,) = Lake(project), load_sources(project)
    files = [
        Delivery("raw.orders", day, f.name, f.sha256, f.size)
        for f in open_connector(project, lake, source).fetch(None)
    ]
    load = Load(lake, source, project.timezone, {day: files})
    rows = load.rows().read_all().select(list(columns)).to_pylist()
    lake.database.close()
    return Read([tuple(row.values()) for row in rows], [finding.message for finding in load.findings])
