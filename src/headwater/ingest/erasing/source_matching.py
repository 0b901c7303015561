"""Tests of whether a contract is an earlier source under a new name, or reads the same data."""

import glob
import re
from collections.abc import Collection

from fsspec.utils import glob_translate

from headwater.lake.store import Lake
from headwater.project.code import digest, file_digest
from headwater.project.columns import header_key, spellings
from headwater.project.contracts import Contract, Source
from headwater.state import deliveries, erasures, listings


def location_digest(contract: Contract) -> str:
    """Return a digest of where a contract gets its data. It is empty for a pushed source, whose sender is unknown."""
    http = contract.http and (contract.http.url, contract.http.params)
    return "" if contract.push else digest(contract.path, contract.sql, http)


def reads_files_of(lake: Lake, source: Source, other: str) -> bool:
    """Whether a contract's path matches a file that another source was given, or a copy of one that was redacted."""
    if not source.contract.path:
        return False
    pattern, given = source.contract.pattern, deliveries.of_table(lake.database, other)
    matches = re.compile(glob_translate(pattern.glob(None))).match
    if any(matches(file.file) and (not pattern.names_a_day or pattern.day_of(file.file)) for file in given):
        return True
    redacted, root = erasures.redacted_for(lake.database, other), lake.settings.root
    sizes = {file.size for file in given if file.sha256 in redacted}
    landed = (root / name for name in glob.iglob(pattern.glob(None), root_dir=root, recursive=True))
    return any(p.is_file() and p.stat().st_size in sizes and file_digest(p) in redacted for p in landed)


def has_columns(contract: Contract, names: Collection[str]) -> bool:
    """Whether the contract has all these columns, by name or alias."""
    return spellings(contract.columns).keys() >= set(map(header_key, names))


def resembles(lake: Lake, contract: Contract, other: str) -> bool:
    """Whether a contract has at least half of the columns that another source was last published with."""
    for version in listings.versions(lake.database, other, None, 1):
        names = [name for name in lake.schema(version.head.schema).names if not name.startswith("_")]
        return 2 * sum(has_columns(contract, [name]) for name in names) >= len(names)
    return False
