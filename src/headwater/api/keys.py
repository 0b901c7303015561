"""Finds a table's declared key, in the code that was recorded when it was built.

So no engine is loaded, and later edits to the project do not matter.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from headwater.lake.diff import Differ
from headwater.lake.drafts import Draft
from headwater.lineage.graph import LineageGraph
from headwater.project.errors import UsageError

Key = tuple[list[str], str]  # its columns, and what declares it

_UNIQUE = ("expect_column_values_to_be_unique", "expect_compound_columns_to_be_unique")


def declared_key(differ: Differ, table: str, *drafts: Draft) -> tuple[tuple[str, ...], str | None]:
    """Return the first declared key that both sides have, and what declares it."""
    for draft in drafts:
        for columns, origin in declared_keys(draft, table):
            with suppress(UsageError):  # it is an expression, or one side lacks it
                return differ.key_of(columns), origin
    return (), None


def declared_keys(draft: Draft, table: str) -> Iterator[Key]:
    """Yield the keys that are declared for a table: a contract's and dbt's first, and then a suite's."""
    versions = [partition.version for partition in draft.partitions(table, draft.list_untracked(table)[-1:])]
    for made in LineageGraph(draft.lake.database, draft.base.release).built(table, versions).values():
        code = draft.lake.documents.get(dict, made.code) if made.code else {}
        yield from ((columns, origin) for columns, origin in _keys_in(code) if columns)


def _keys_in(code: Mapping[str, str]) -> Iterator[Key]:
    for name, text in code.items():
        if name.startswith("sources/") and name.endswith((".yml", ".yaml")):
            yield json.loads(text).get("key", []), "the contract"
        elif name.endswith(" config"):
            yield _dbt_key(json.loads(text), code.get(name.removesuffix(" config"), ""))
    for name, text in code.items():
        if name.startswith("expectations/") and name.endswith(".json"):
            for arguments in (rule.get("kwargs", {}) for rule in json.loads(text) if rule["type"] in _UNIQUE):
                if not arguments.get("row_condition"):
                    yield _listed(arguments.get("column") or arguments.get("column_list")), "the suite"


def _dbt_key(config: Mapping[str, Any], sql: str) -> Key:
    """Return the key that a dbt node declares. Its list of columns is empty if there is none."""
    if config.get("materialized") == "snapshot":  # its unique_key has a row for each version
        return [
            config.get("snapshot_meta_column_names", {}).get("dbt_scd_id") or "dbt_scd_id"
        ], "the snapshot"
    if config.get("materialized") != "test":
        return _listed(config.get("unique_key")), "dbt's unique_key"
    arguments = config.get("arguments", {})
    is_unique = ("test_unique(" in sql or "test_unique_combination_of_columns(" in sql) and not config.get(
        "where"
    )
    columns = arguments.get("combination_of_columns") or arguments.get("column_name")
    return _listed(columns if is_unique else None), "a dbt test"


def _listed(columns: str | list[str] | None) -> list[str]:
    return [name.strip('"') for name in ([columns] if isinstance(columns, str) else columns or [])]
