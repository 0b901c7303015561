"""Binds a file's columns to the contract's, by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches

from headwater.ingest.problems import BadFile
from headwater.project.contracts import Contract, header_key

MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Binding:
    positions: dict[str, int]  # of each contract column that the file has
    unknown: tuple[str, ...]


def spellings(contract: Contract) -> dict[str, str]:
    """The contract's column for each header that names one."""
    columns = contract.columns.items()
    return {header_key(spelling): name for name, column in columns for spelling in (name, *column.aliases)}


def bind_header(header: Sequence[str], contract: Contract, day: date) -> Binding:
    if len(header) > MAX_COLUMNS:
        raise BadFile("limit", f"has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}")
    known = spellings(contract)
    positions: dict[str, int] = {}
    unknown = []
    for position, title in enumerate(header):
        name = known.get(header_key(title))
        if name in positions:
            raise BadFile("repeated_column", f"has two columns for {name}; remove or rename one", name)
        if name:
            positions[name] = position
        elif title.strip():
            unknown.append(title.strip())
    if not positions:
        expected = ", ".join(list(contract.columns)[:5])
        raise BadFile("missing_column", f"has no header row that names the contract's columns ({expected})")
    missing = [n for n, c in contract.columns.items() if n not in positions and day >= (c.since or date.min)]
    if missing:
        hints = "".join(_likely_rename(name, unknown, len(missing)) for name in missing)
        raise BadFile("missing_column", f"has no column {', '.join(missing)}{hints}", missing[0])
    return Binding(positions, tuple(unknown))


def _likely_rename(name: str, unknown: list[str], missing: int) -> str:
    titles = {header_key(title): title for title in unknown}
    close = get_close_matches(
        header_key(name), titles, n=1, cutoff=0 if missing == len(unknown) == 1 else 0.5
    )
    if not close:
        return ""
    title = titles[close[0]]
    return f". If it was renamed ({name} -> {title}), give it 'aliases: [{title}]' in the contract"
