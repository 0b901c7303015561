"""Generates the body of a new job from the contracts of its inputs."""

import json
from collections.abc import Mapping, Sequence

from headwater.project.contracts import Contract
from headwater.project.tables import DAY
from headwater.spark.discovery import parameter_name


def job_body(reads: Sequence[str], contracts: Mapping[str, Contract]) -> tuple[list[str], list[str]]:
    """Return the lines of a job's body, and the names that they need from `headwater.spark`.

    The job selects from its first input. Each other input is joined if the first has its key columns,
    and otherwise gets a comment that shows how to join it.
    """
    first, *others = reads
    own = contracts.get(first)
    columns = [*own.columns, DAY] if own else []
    start = _selected(first, columns) if own else [parameter_name(first)]
    helpers = {"ids"} if own else set()
    if not others:
        return _prefixed("return ", start), sorted(helpers)
    lines = _prefixed("rows = ", start)
    for table in others:
        other, name = contracts.get(table), parameter_name(table)
        if own and other and _can_look_up(own, other):
            taken = set(map(str.lower, columns))
            added = [column for column in other.columns if column.lower() not in taken]
            lines.append(f"on = [*day_key({name}), {', '.join(map(_literal, other.key))}]")
            lines += _prefixed(f"{name} = ", _selected(table, added, "*on"))
            lines.append(f'rows = join(rows, {name}, on, "left")')
            columns += added
            helpers |= {"day_key", "join"}
        else:
            by_day = [DAY] if other is None or other.load == "daily" else []
            right = name if by_day else f"{name}.drop({_literal(DAY)})"
            lines.append(f"# To use {name}, import join, and put the column to match in place of KEY:")
            lines.append(f'# rows = join(rows, {right}, {_literal([*by_day, "KEY"])}, "left")')
    return [*lines, "return rows"], sorted(helpers)


def _can_look_up(own: Contract, other: Contract) -> bool:
    """Return whether `other` can be joined to `own` on its key without repeating any row of `own`."""
    has_key = all(
        name in own.columns and own.columns[name].type == other.columns[name].type for name in other.key
    )
    return bool(other.key) and has_key and (own.load == "daily" or other.load != "daily")


def _selected(table: str, columns: Sequence[str], *first: str) -> list[str]:
    """Return the lines of a select of these columns and the row ids, after the expressions in `first`."""
    frame = parameter_name(table)
    return [
        f"{frame}.select(",
        *(f"    {entry}," for entry in (*first, *(_literal(_quoted(name)) for name in columns))),
        f"    ids({frame}),",
        ")",
    ]


def _quoted(name: str) -> str:
    """Quote a column's name where Spark would take a dot in it for a struct's field, or a star for all columns."""
    return f"`{name.replace('`', '``')}`" if set(name) & set(".`*") else name


def _literal(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _prefixed(start: str, lines: Sequence[str]) -> list[str]:
    return [start + lines[0], *lines[1:]]
