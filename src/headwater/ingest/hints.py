"""Suggests the change to a contract that would let refused values load."""

import json
from collections.abc import Collection

from headwater.project.contracts import Source

# By the start of a reason for refusing a value, the type that would take it.
_WIDER_TYPES = {
    "has more decimal places": "double",
    "has a time of day": "timestamp",
    "has an offset or a zone": "timestamp",
    "is too large for integer": "bigint",
    "is too large for bigint": "decimal(38,0)",
    "has more digits than a double": "decimal(38,0)",
    "is a list or an object": "json",
    "is not a list": "json",
    "is not an object": "json",
    "is not a valid": "text",
}


def contract_fix(source: Source, name: str, reason: str, markers: Collection[str]) -> str:
    """Return a sentence to follow `reason`, or "" if it names a fix already or there is none.

    `markers` are those of the refused values that are common spellings of null.
    """
    column, file = source.contract.columns[name], source.table.file
    if markers and not column.parts:
        spellings = json.dumps([*column.null_values, *sorted(markers)], ensure_ascii=False)
        return f". If {' or '.join(sorted(markers))} means null, give it 'null_values: {spellings}' in {file}"
    problem = reason.removeprefix(f"{name} ")
    wider = next((kind for start, kind in _WIDER_TYPES.items() if problem.startswith(start)), None)
    if wider is None or ";" in problem:
        return ""
    if wider == "double" and not column.is_whole:
        wider = "a decimal with more places"
    return f". If such values are right, change its type to {wider} in {file}"
