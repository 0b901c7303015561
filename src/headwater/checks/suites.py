"""Reads each table's rules from its contract and its suites. This does not load Great Expectations."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from headwater.checks.suite_files import SuiteFile, read_suite
from headwater.project.code import digest, python_code
from headwater.project.contracts import Contract, lacks
from headwater.project.errors import ProjectError, suggest
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY

if TYPE_CHECKING:
    from headwater.lake.duck import Connection
    from headwater.lake.store import Lake

FOLDER = "expectations"
OWN_COLUMNS = (DAY, ROW_ID)
COLUMN_ARGUMENTS = ("column", "column_A", "column_B", "column_list")
_GX_FOLDERS = ("gx", "great_expectations")  # where GX keeps a project of its own


class SuiteSource(Protocol):
    """What a suite needs of the source that it checks. `ingest.delivered` provides it."""

    @property
    def contract(self) -> Contract: ...

    @property
    def timezone(self) -> str: ...

    def read_value(self, name: str, text: str) -> Any: ...

    def load_text(
        self, lake: "Lake", connection: "Connection", rows: str, names: Sequence[str], table: str
    ) -> None: ...


@dataclass(frozen=True)
class Rule:
    """An expectation as GX writes it in a suite."""

    config: dict[str, Any]
    file: str  # with its line
    # For a rule from a contract: its name there, and what is wrong when it fails.
    name: str | None = None
    complaint: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)  # its suite's
    listed_own_columns: tuple[str, ...] = ()  # those of OWN_COLUMNS that its suite lists among the table's
    source: SuiteSource | None = None  # if it is from the suite of a source


@dataclass(frozen=True)
class Suite:
    """A table's rules from all its suite files, and the text that goes into its fingerprint, by file."""

    rules: tuple[Rule, ...] = ()
    code: dict[str, str] = field(default_factory=dict)


def custom_modules(root: Path) -> list[Path]:
    """Return the Python files that may define custom expectations."""
    return sorted((root / FOLDER).rglob("*.py"))


def columns_of(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the columns that an expectation's arguments name."""
    named = (arguments[key] for key in COLUMN_ARGUMENTS if arguments.get(key))
    return tuple(column for value in named for column in ([value] if isinstance(value, str) else value))


def identity_of(kind: str, arguments: Mapping[str, Any]) -> str:
    """Return the digest that tells an expectation's check from others on the same columns."""
    return digest(json.dumps([kind, arguments], sort_keys=True, default=str))


def own_columns_in(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """Return those of Headwater's own columns that an expectation's arguments name."""
    text = json.dumps(arguments, default=str).lower()
    return tuple(name for name in OWN_COLUMNS if f'"{name}"' in text)


def load_suites(root: Path, tables: Collection[str]) -> dict[str, Suite]:
    """Return each table's suite. That of raw.orders is expectations/raw/orders.json, as GX's store names it."""
    custom = [python_code(root, path) for path in custom_modules(root)]
    suites: dict[str, Suite] = {}
    names = set()
    for path in sorted((root / FOLDER).rglob("*")):
        file = path.relative_to(root).as_posix()
        if path.suffix in (".yml", ".yaml"):
            raise ProjectError(f"{file}: a suite is JSON, as GX saves it.")
        if path.suffix.lower() != ".json":
            continue
        document = read_suite(path, file)
        names.add(document.name)
        table = _table_of(path.relative_to(root), document, tables)
        rules = _rules(document, file)
        code = {file: json.dumps([_behaviour(rule) for rule in rules], sort_keys=True, indent=1)}
        classes = [rule.config["type"].replace("_", "") for rule in rules]
        for module in custom:
            if any(f"class {name}(" in text.lower() for name in classes for text in module.values()):
                code |= module
        earlier = suites.get(table, Suite())
        suites[table] = Suite(earlier.rules + rules, earlier.code | code)
    _refuse_strays(root, names)
    return suites


def _table_of(path: Path, document: SuiteFile, tables: Collection[str]) -> str:
    """Return the table that a suite's path names, or else its name. Either may have a suffix: raw.orders.warning."""
    named = ".".join(path.relative_to(FOLDER).with_suffix("").parts)
    for name in (named, document.name, named.rpartition(".")[0], document.name.rpartition(".")[0]):
        if name in tables:
            return name
    raise ProjectError(
        f"{path.as_posix()}: there is no table {named} for it to check.{suggest(named, tables)} "
        f'Move it to {FOLDER}/<schema>/<table>.json, or set its "name" to the table\'s.'
    )


def _rules(document: SuiteFile, file: str) -> tuple[Rule, ...]:
    lists = [c for c, _ in document.expectations if c["type"].startswith("expect_table_columns_to_match")]
    listed = own_columns_in({"lists": [config.get("kwargs") for config in lists], **document.parameters})
    return tuple(
        Rule(config, f"{file}:{line}", parameters=document.parameters, listed_own_columns=listed)
        for config, line in document.expectations
    )


def _refuse_strays(root: Path, names: Collection[str]) -> None:
    """Refuse a suite that was left in a GX project's folder, where it would check nothing."""
    for folder in _GX_FOLDERS:
        for path in sorted((root / folder / FOLDER).rglob("*.json")):
            file = path.relative_to(root).as_posix()
            if read_suite(path, file).name not in names:
                raise ProjectError(
                    f"{file}: no suite is read from {folder}/. Move it to {FOLDER}/<schema>/<table>.json, "
                    "or out of the project."
                )


def contract_rules(contract: Contract, file: str) -> tuple[Rule, ...]:
    """Return the rules that a contract implies: required columns, a unique key, and some rows."""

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


def _behaviour(rule: Rule) -> dict[str, Any]:
    """Return the settings that decide a rule's verdict. Only these go into a fingerprint."""
    behaviour = {key: value for key, value in rule.config.items() if key in ("type", "kwargs", "severity")}
    if rule.parameters and "$PARAMETER" in json.dumps(behaviour):
        behaviour["parameters"] = rule.parameters
    return behaviour
