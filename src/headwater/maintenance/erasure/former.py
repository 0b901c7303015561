"""The names that a source had before its contract was renamed. Their tables and kept files outlive the contract."""

import json
from dataclasses import replace

import sqlalchemy as sa

from headwater.execute.context import RunContext
from headwater.ingest.erasing.scopes import Scopes
from headwater.ingest.erasing.source_matching import reads_files_of, resembles
from headwater.lake.store import Lake
from headwater.project.contracts import LAYOUT_SETTINGS, Contract, Source, contract_text
from headwater.state import deliveries, releases, schema
from headwater.state.partitions import TableHead


def former_names(context: RunContext, source: Source) -> list[str]:
    """Return the sources with no contract whose data this one has taken over."""
    lake = context.lake
    heads = lake.database.records(TableHead, sa.select(schema.table_heads.c.body))
    gone = {
        head.name for head in heads if head.materialization == "source"
    } - context.definitions.sources.keys()

    def files(name: str) -> set[tuple[str, str]]:
        return {(f.file.rpartition("/")[2], f.sha256) for f in deliveries.of_table(lake.database, name)}

    def shares_files(name: str) -> bool:
        return reads_files_of(lake, source, name) or not files(name).isdisjoint(files(source.table.name))

    related = Scopes(lake).shared_by(source.table.name)
    related |= {f"raw.{name.rpartition('.')[2]}" for name in source.contract.erasures_from or ()}
    return sorted(
        n for n in gone if n in related or (resembles(lake, source.contract, n) and shares_files(n))
    )


def as_formerly(lake: Lake, source: Source, name: str) -> Source:
    """Return the source under an earlier name, reading the part of each file that it read then."""
    changes = (change for release in releases.newest_first(lake.database) for change in release.tables)
    code = lake.documents.get(
        dict, next(change.code for change in changes if change.table == name and change.code)
    )
    then = json.loads(contract_text(code))
    layout = {name: then.get(name, Contract.model_fields[name].default) for name in LAYOUT_SETTINGS}
    layout = {name: tuple(value) if isinstance(value, list) else value for name, value in layout.items()}
    contract = source.contract.model_copy(update=layout)
    return Source(replace(source.table, name=name), contract)
