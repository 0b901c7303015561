"""What each table's gate checks. Reading it does not load Great Expectations."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headwater.project.code import python_code
from headwater.project.contracts import Contract, lacks
from headwater.project.errors import ProjectError, suggest
from headwater.project.tables import DAY

FOLDER = "expectations"


@dataclass(frozen=True)
class Rule:
    """An expectation as GX writes it in a suite."""

    config: dict[str, Any]
    file: str  # with its line
    # For a rule from a contract: its name there, and what is wrong when it fails.
    name: str | None = None
    complaint: str | None = None


@dataclass(frozen=True)
class Suite:
    rules: tuple[Rule, ...] = ()
    code: dict[str, str] = field(default_factory=dict)


def custom_modules(root: Path) -> list[Path]:
    return sorted((root / FOLDER).rglob("*.py"))


def load_suites(root: Path, tables: Collection[str]) -> dict[str, Suite]:
    """The suite of raw.orders is expectations/raw/orders.json, as GX's own store would name it."""
    custom = [python_code(root, path) for path in custom_modules(root)]
    suites: dict[str, Suite] = {}
    for path in sorted((root / FOLDER).rglob("*")):
        file = path.relative_to(root).as_posix()
        if path.suffix in (".yml", ".yaml"):
            raise ProjectError(f"{file}: a suite is JSON, as GX saves it.")
        if path.suffix != ".json":
            continue
        document = _read(path, file)
        named = ".".join(path.relative_to(root / FOLDER).with_suffix("").parts)
        table = named if named in tables else str(document.get("name"))
        if table not in tables:
            raise ProjectError(f"{file}: there is no table {named} for it to check.{suggest(named, tables)}")
        lines = _lines_of(path, [config["type"] for config in document["expectations"]])
        rules = tuple(
            Rule(config, f"{file}:{line}")
            for config, line in zip(document["expectations"], lines, strict=True)
        )
        code = {file: json.dumps([_behaviour(rule.config) for rule in rules], sort_keys=True, indent=1)}
        classes = [rule.config["type"].replace("_", "") for rule in rules]
        for module in custom:
            if any(f"class {name}(" in text.lower() for name in classes for text in module.values()):
                code |= module
        earlier = suites.get(table, Suite())
        suites[table] = Suite(earlier.rules + rules, earlier.code | code)
    return suites


def contract_rules(contract: Contract, file: str) -> tuple[Rule, ...]:
    def rule(name: str, complaint: str, kind: str, **arguments: Any) -> Rule:
        return Rule({"type": f"expect_{kind}", "kwargs": arguments}, file, name, complaint)

    def from_its_first_day(name: str) -> dict[str, Any]:
        if name in contract.key or not (since := contract.columns[name].since):
            return {}
        condition = {"type": "comparison", "column": {"name": DAY}, "operator": ">=", "parameter": str(since)}
        return {"row_condition": condition}

    rules = [
        rule(
            "required",
            lacks(name),
            "column_values_to_not_be_null",
            column=name,
            **from_its_first_day(name),
        )
        for name in contract.required
    ]
    repeated = f"the key ({', '.join(contract.key)}) is not unique"
    if len(contract.key) == 1:
        rules.append(rule("key", repeated, "column_values_to_be_unique", column=contract.key[0]))
    elif contract.key:
        rules.append(rule("key", repeated, "compound_columns_to_be_unique", column_list=list(contract.key)))
    if not contract.allow_empty:
        complaint = "the delivery has no rows to publish. If that is normal, set 'allow_empty: true'"
        rules.append(rule("not_empty", complaint, "table_row_count_to_be_between", min_value=1))
    return tuple(rules)


def _read(path: Path, file: str) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise ProjectError(f"{file}:{getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}.") from None
    listed = document.get("expectations") if isinstance(document, dict) else None
    if not isinstance(listed, list) or not all(
        isinstance(e, dict) and isinstance(e.get("type"), str) for e in listed
    ):
        raise ProjectError(f'{file}: a suite has a list "expectations", each with a "type" and "kwargs".')
    return dict(document)


def _lines_of(path: Path, kinds: list[str]) -> Iterator[int]:
    """The line on which each expectation's type stands."""
    content, at = path.read_bytes(), 0
    for kind in kinds:
        at = max(content.find(f'"{kind}"'.encode(), at), at) + 1
        yield content.count(b"\n", 0, at) + 1


def _behaviour(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key in ("type", "kwargs", "severity")}
