"""Reads dbt's parsed manifest into Headwater's tables and tests."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes, file_of, kind_of, meta_of, table_name
from headwater.dbt.outline import DataTest, Outline
from headwater.dbt.reading.config import dbt_config, failures_config
from headwater.dbt.reading.daily_views import view_verdict
from headwater.dbt.reading.hidden_columns import HIDDEN, hidden_columns
from headwater.dbt.reading.node_code import NodeCode
from headwater.dbt.reading.unnamed_inputs import account_for_inputs
from headwater.dbt.testing.data_tests import data_tests
from headwater.dbt.testing.stored_failures import failures_table, storing_tests
from headwater.dbt.testing.unit_tests import unit_tests
from headwater.project.code import digest
from headwater.project.days import OPEN_END, OPEN_START
from headwater.project.errors import ProjectError
from headwater.project.exposures import Exposure
from headwater.project.extension_points import registered
from headwater.project.learning import Tuning
from headwater.project.policies import has_tag
from headwater.project.settings import Settings
from headwater.project.tables import (
    DAY,
    LIVE,
    PII,
    QUARANTINE,
    ColumnNote,
    Input,
    Stage,
    Table,
    TableKind,
    parse_share,
)

_RESERVED_SCHEMAS = (QUARANTINE, LIVE)
_OWN_SETTINGS = ("independent_days", "lookback_days", "quarantine_up_to")
# The behaviour flags that change the SQL of dbt's own macros.
_ROW_FLAGS = ("duckdb_float_as_double", "enable_truthy_nulls_equals_macro")
_THIS = re.compile(r"\{[{%](?:(?![}%]\}).)*?\bthis\b", re.DOTALL)


def outline_of(settings: Settings, invocation: Invocation, compile_sql: Callable[[str], str]) -> Outline:
    """Return the tables, tests and exposures of a parsed project. `compile_sql` gives a node's SQL by its id."""
    nodes, config = Nodes(invocation.manifest), invocation.config
    code = NodeCode(settings, nodes, invocation, compile_sql)
    account_for_inputs(nodes, code, config.credentials)
    row_flags = {f"flag {name}": "true" for name in _ROW_FLAGS if config.flags.get(name)}
    hidden = hidden_columns(nodes, code, compile_sql)
    return _ManifestReader(nodes, code, compile_sql, row_flags, hidden).outline()


class _ManifestReader:
    """Makes tables and tests of dbt's nodes. `hidden` has, by node and input, the columns that it is not shown."""

    def __init__(
        self,
        nodes: Nodes,
        code: NodeCode,
        compile_sql: Callable[[str], str],
        row_flags: dict[str, str],
        hidden: Mapping[str, dict[str, tuple[str, ...]]],
    ) -> None:
        self._nodes, self._manifest, self._code, self._compile_sql = nodes, nodes.manifest, code, compile_sql
        self._row_flags, self._hidden = row_flags, hidden
        self._by_day: dict[str, bool] = {}

    def outline(self) -> Outline:
        built, storing = self._nodes.built(), storing_tests(self._nodes)
        return Outline(
            tables=(*map(self._table, built), *map(self._failures, storing)),
            tests=tuple(map(self._narrowed, data_tests(self._nodes, self._code))),
            unit_tests=unit_tests(self._nodes, self._code),
            exposures=tuple(map(self._exposure, self._manifest.exposures.values())),
            node_ids={table_name(node): node.unique_id for node in (*built, *storing)},
            environment=tuple(sorted(self._code.environment)),
            modules=tuple(sorted(self._code.modules)),
            files=tuple(sorted(self._code.files)),
            name=self._manifest.metadata.project_name or "",
        )

    def _table(self, node: Any) -> Table:
        config, file = node.config, file_of(node)
        meta = meta_of(node)
        if node.schema.lower() in _RESERVED_SCHEMAS:
            raise ProjectError(f"{file}: the schema '{node.schema}' is Headwater's. Use another folder.")
        if config.materialized == "table_function":
            raise ProjectError(f"{file}: '{config.materialized}' models cannot be released. Use 'table'.")
        kind = kind_of(config)
        lookback, independent = _declared_days(node)
        try:
            quarantine = parse_share(meta.get("quarantine_up_to", 0))
        except ValueError as error:
            raise ProjectError(f"{file}: quarantine_up_to: {error}") from None
        try:
            learned = Tuning.model_validate(meta.get("learned", {}))
        except ValidationError as error:
            raise ProjectError(
                f"{file}: learned: {error.errors()[0]['msg'].removeprefix('Value error, ')}"
            ) from None
        if quarantine and (kind is TableKind.CUMULATIVE or config.materialized == "view"):
            raise ProjectError(f"{file}: only table and daily models can quarantine rows.")
        code = self._code.of(node) | self._row_flags
        if config.contract.enforced and getattr(node, "constraints", None):
            code["constraints"] = digest(*(constraint.to_dict() for constraint in node.constraints))
        code["settings"] = json.dumps({name: meta.get(name) for name in _OWN_SETTINGS})
        extension_meta, extension_code = _extension_settings(node)
        code |= extension_code
        if hidden := self._hidden.get(node.unique_id):
            code[HIDDEN] = json.dumps(hidden)
        text = "".join(code.values())
        # As in plain dbt, a day's batch sees all of an input that has no event_time or is taken by render().
        narrowed = ".render()" not in text
        if kind is not TableKind.DAILY or (config.materialized == "view" and not self._is_by_day(node)):
            narrowed, lookback = False, None
        inputs = [
            Input(table_name(parent), lookback or 0 if narrowed and by_day else lookback)
            for parent, by_day in self._reads(node)
        ]
        is_daily_model = kind is TableKind.DAILY and config.materialized != "view"
        reads_itself = is_daily_model and _THIS.search(text)
        if kind is TableKind.CUMULATIVE or reads_itself:
            inputs.append(Input(table_name(node), lookback if reads_itself else None))
        return Table(
            name=table_name(node),
            stage=Stage.DBT,
            kind=kind,
            materialization=config.materialized,
            file=file,
            code=code,
            inputs=tuple(dict.fromkeys(inputs)),
            independent_days=kind is TableKind.DAILY and independent,
            restated_for_days=_restated_for_days(self._nodes, node) if is_daily_model else 0,
            begin=config.begin.date() if is_daily_model else OPEN_START,
            quarantine_up_to=quarantine,
            learned=learned,
            description=node.description,
            owner=str(meta.get("owner", "")),
            meta=extension_meta,
            tags=tuple(node.tags),
            notes={name: _note(file, column) for name, column in node.columns.items()},
            dbt=dbt_config(node, code, hidden or {}),
        )

    def _failures(self, test: Any) -> Table:
        table, hidden = failures_table(self._nodes, self._code, test), self._hidden.get(test.unique_id, {})
        code = table.code | ({HIDDEN: json.dumps(hidden)} if hidden else {})
        return replace(table, code=code, dbt=failures_config(test, hidden))

    def _narrowed(self, test: DataTest) -> DataTest:
        if not (hidden := self._hidden.get(test.id)):
            return test
        return replace(
            test, code=test.code | {f"{test.id}: {HIDDEN}": json.dumps(hidden)}, hidden_columns=hidden
        )

    def _exposure(self, node: Any) -> Exposure:
        email = node.owner.email if isinstance(node.owner.email, str) else ", ".join(node.owner.email or ())
        owner = f"{node.owner.name} <{email}>" if node.owner.name and email else node.owner.name or email
        return Exposure(
            node.name,
            str(node.type),
            owner,
            node.url or "",
            tuple(sorted(set(self._nodes.tables_read(node)))),
            node.description,
            tuple(node.tags),
        )

    def _reads(self, node: Any) -> Iterator[tuple[Any, bool]]:
        """Yield the tables that a node reads, through ephemeral models, and whether dbt filters each by day."""
        for parent in self._nodes.parents(node):
            by_day = parent.config.event_time == DAY
            if parent.is_ephemeral:
                if any(
                    has_tag(_note(file_of(parent), column).tags, PII) for column in parent.columns.values()
                ):
                    raise ProjectError(
                        f"{file_of(parent)}: an ephemeral model's tags reach no table. "
                        f"Make it a view, or put {PII} on the columns of the models that read it."
                    )
                by_day = by_day and self._is_by_day(parent)
                yield from ((table, by_day and inner) for table, inner in self._reads(parent))
            else:
                yield parent, by_day

    def _is_by_day(self, node: Any) -> bool:
        """Return whether a table with event_time '_day' has a day's rows as soon as that day's deliveries are read."""
        if node.resource_type == "source":
            return True
        if node.config.materialized not in ("view", "ephemeral"):
            return kind_of(node.config) is TableKind.DAILY
        if node.unique_id not in self._by_day:
            lookback, independent = _declared_days(node)
            reads = list(self._reads(node))
            whole = {
                table_name(parent) for parent, by_day in reads if not (by_day and self._is_by_day(parent))
            }
            inputs = {table_name(parent): parent for parent, _ in reads}
            given = dict.fromkeys(inputs.keys() - whole, 0 if node.is_ephemeral else lookback or 0)
            sql = partial(self._compile_sql, node.unique_id)
            code = self._code.of(node)
            verdict = view_verdict(dbt_config(node, code, {}), code, sql, inputs, given)
            self._by_day[node.unique_id] = verdict.allows_batches(declared=independent)
        return self._by_day[node.unique_id]


def _declared_days(node: Any) -> tuple[int | None, bool]:
    """Return a model's `lookback_days` and `independent_days`."""
    lookback, independent = meta_of(node).get("lookback_days"), meta_of(node).get("independent_days", False)
    if not isinstance(lookback, int | None) or (lookback or 0) < 0 or not isinstance(independent, bool):
        raise ProjectError(
            f"{file_of(node)}: lookback_days is a whole number, and independent_days true or false."
        )
    return lookback, independent


def _restated_for_days(nodes: Nodes, node: Any) -> int:
    """Return for how many later days a daily model builds a day again.

    A run names its days, as dbt's --event-time-start does. So dbt's default `lookback` counts only where rows would
    be lost without it: where an input is filtered by a time in the data, and not by the day of delivery.
    """
    if node.config.full_refresh:
        return OPEN_END.toordinal()  # every later day
    is_written = "lookback" in {*node.unrendered_config, *node.config_call_dict} or node.config.lookback != 1
    may_be_late = any(parent.config.event_time not in (None, DAY) for parent in nodes.parents(node))
    return max(node.config.lookback, 0) if is_written or may_be_late else 0


def _extension_settings(node: Any) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """Return the valid settings under each `meta` key that an extension owns, and their text for the fingerprint."""
    settings, code = {}, {}
    for key in registered().meta_keys:
        try:
            spec = key.parse(node.config.materialized, meta_of(node))
        except ValueError as error:
            raise ProjectError(f"{file_of(node)}: {error}") from None
        if spec:
            settings[key.name], code[key.name] = spec.model_dump(mode="json"), key.fingerprint(spec)
    return settings, code


def _note(file: str, column: Any) -> ColumnNote:
    dropped = {**column.meta, **column.config.meta}.get("drop_tags", [])
    if not isinstance(dropped, list) or not all(isinstance(tag, str) for tag in dropped):
        raise ProjectError(f"{file}: {column.name}: drop_tags is a list of tags, such as [pii].")
    tags = tuple(dict.fromkeys([*column.tags, *column.config.tags]))
    return ColumnNote(description=column.description, tags=tags, drop_tags=tuple(dropped))
