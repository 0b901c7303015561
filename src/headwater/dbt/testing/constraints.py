"""Makes tests of those constraints of an enforced contract that DuckDB cannot enforce in a run.

A daily model's table holds only the days being built, so DuckDB would miss a key that two days share. A model's
inputs are views, and a foreign key cannot reference a view.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from headwater.dbt.nodes import Nodes, file_of, kind_of, table_name
from headwater.dbt.outline import DataTest
from headwater.lake.duck import quote, quote_table
from headwater.project.errors import ProjectError
from headwater.project.tables import DAY, TableKind
from headwater.state.findings import Check, Severity

_NAME = r"""(?:"(?:[^"]|"")+"|\w+)"""
_LIST = rf"\(\s*({_NAME}(?:\s*,\s*{_NAME})*)\s*\)"
# Each pattern first passes over quoted text, in which these words mean nothing.
_QUOTED = r"""'[^']*'|"[^"]*\""""
_KEY = re.compile(rf"{_QUOTED}|\b(unique|primary\s+key)\b\s*(?:{_LIST})?", re.IGNORECASE)
_REFERENCE = re.compile(
    rf"{_QUOTED}|(?:\bconstraint\s+{_NAME}\s+)?(?:\bforeign\s+key\s*{_LIST}\s*)?"
    rf"\breferences\s+({_NAME}(?:\s*\.\s*{_NAME})*)(?:\s*{_LIST})?"
    r"(?:\s+on\s+(?:delete|update)\s+(?:restrict|no\s+action))*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _ForeignKey:
    columns: Sequence[str]
    parent: Any
    parent_columns: Sequence[str]


def constraint_tests(nodes: Nodes, node: Any) -> Iterator[DataTest]:
    """Yield a test for each of a model's foreign keys, and for each key that two of its days could share."""
    if not node.config.contract.enforced or node.config.materialized == "view":
        return
    table = table_name(node)
    if kind_of(node.config) is TableKind.DAILY:
        keys = dict.fromkeys(key for _, key in _keys(node) if DAY not in key)
        yield from (_key_test(node, table, key) for key in keys)
    yield from (_foreign_key_test(node, table, key) for key in _foreign_keys(nodes, node))


def drop_foreign_keys(node: Any) -> None:
    """Take the foreign keys off a copy of a model that is about to be built, since its tests enforce them."""
    for owner in (node, *node.columns.values()):
        for constraint in owner.constraints:
            if constraint.type == "custom" and constraint.expression:
                rest = _REFERENCE.sub(lambda found: "" if found[2] else found[0], constraint.expression)
                constraint.expression = rest.strip()
        owner.constraints = [kept for kept in owner.constraints if kept.type != "foreign_key"]


def _constraints(node: Any) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """Yield each constraint of a model, with the columns that it is declared on."""
    for column in node.columns.values():
        name = quote(column.name) if column.quote else column.name
        yield from ((constraint, (name,)) for constraint in column.constraints)
    yield from ((constraint, tuple(constraint.columns)) for constraint in node.constraints)


def _keys(node: Any) -> Iterator[tuple[bool, tuple[str, ...]]]:
    """Yield each key of a model, as whether it is the primary key, and its columns."""
    for constraint, columns in _constraints(node):
        if constraint.type in ("unique", "primary_key") and columns:
            yield constraint.type == "primary_key", columns
        elif constraint.type == "custom":
            for kind, listed in _KEY.findall(constraint.expression or ""):
                if kind:
                    yield kind.lower() != "unique", _names(listed) or columns


def _foreign_keys(nodes: Nodes, node: Any) -> Iterator[_ForeignKey]:
    for constraint, columns in _constraints(node):
        is_foreign, expression = constraint.type == "foreign_key", constraint.expression or ""
        if is_foreign and constraint.to and (constraint.to_columns or not expression):
            parent = nodes.manifest.find_node_from_ref_or_source(constraint.to)
            yield _foreign_key(node, columns, parent, constraint.to_columns)
        elif is_foreign or constraint.type == "custom":
            found = _REFERENCE.findall(f"references {expression}" if is_foreign else expression)
            references = [groups for groups in found if groups[1]]
            if is_foreign and not references:
                raise ProjectError(
                    f"{_file(node)}: a foreign key of {node.name} needs `to` and `to_columns`."
                )
            for own, target, theirs in references:
                parent = _referenced(nodes, node, target)
                yield _foreign_key(node, _names(own) or columns, parent, _names(theirs))


def _referenced(nodes: Nodes, node: Any, target: str) -> Any:
    """Return the node that a foreign key names in SQL. A name without a schema is in the model's own."""
    parts = [node.schema, *(name.strip('"') for name in _names(target))]
    wanted = ".".join(parts[-2:]).lower()
    for parent in (*nodes.built(), *nodes.manifest.sources.values()):
        if table_name(parent) == wanted:
            return parent
    raise ProjectError(
        f"{_file(node)}: a foreign key of {node.name} references {wanted}, which nothing builds. "
        "Name the table with `to: ref(...)` and `to_columns`."
    )


def _foreign_key(node: Any, columns: Sequence[str], parent: Any, named: Sequence[str]) -> _ForeignKey:
    if parent.is_ephemeral:
        raise ProjectError(
            f"{_file(node)}: a foreign key of {node.name} references {parent.name}, which is ephemeral. "
            "Make that a table or a view."
        )
    declared = _keys(parent) if parent.resource_type == "model" else ()
    theirs = named or next((key for is_primary, key in declared if is_primary), ())
    if not columns or len(columns) != len(theirs):
        raise ProjectError(
            f"{_file(node)}: a foreign key of {node.name} must list its own columns, "
            f"and as many of {parent.name} in `to_columns`."
        )
    return _ForeignKey(columns, parent, theirs)


def _key_test(node: Any, table: str, key: Sequence[str]) -> DataTest:
    listed, present = ", ".join(key), " and ".join(f"{column} is not null" for column in key)
    # The same columns as dbt's `unique` gives, by which failures are narrowed to the new days.
    shown = listed if key[1:] else f"{listed} as unique_field"
    return DataTest(
        id=f"{node.unique_id} key {listed}",
        check=Check(table, listed, "unique", Severity.ERROR, f"key {listed}"),
        tables=(table,),
        code={},
        builtin=None if key[1:] else "unique",
        sql=f"select {shown}, count(*) as n_records from {quote_table(table)} "
        f"where {present} group by {listed} having count(*) > 1",
    )


def _foreign_key_test(node: Any, table: str, key: _ForeignKey) -> DataTest:
    """Return the test for a foreign key. As in SQL, a row with a null in any of its columns needs no match."""
    listed, parent = ", ".join(key.columns), table_name(key.parent)
    rule = f"foreign key {listed} to {parent} ({', '.join(key.parent_columns)})"
    present = " and ".join(f"child.{column} is not null" for column in key.columns)
    pairs = zip(key.columns, key.parent_columns, strict=True)
    matching = " and ".join(f"child.{own} = parent.{theirs}" for own, theirs in pairs)
    return DataTest(
        id=f"{node.unique_id} {rule}",
        check=Check(table, listed, "foreign_key", Severity.ERROR, rule),
        tables=tuple(dict.fromkeys((table, parent))),
        code={rule: rule},
        builtin=None if key.columns[1:] else "relationships",
        sql=f"select {listed} from {quote_table(table)} child "
        f"anti join {quote_table(parent)} parent on {matching} where {present}",
    )


def _names(listed: str) -> tuple[str, ...]:
    return tuple(re.findall(_NAME, listed))


def _file(node: Any) -> str:
    """Return the file that declares a model's constraints."""
    return f"dbt_project/{node.patch_path.partition('://')[2]}" if node.patch_path else file_of(node)
