"""Reads dbt's parsed manifest into Headwater's tables and tests."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from dbt.contracts.graph.manifest import Manifest
from pydantic import ValidationError

from headwater.dbt.constraints import key_tests
from headwater.dbt.daily_views import view_verdict
from headwater.dbt.outline import DataTest, Exposure, Outline
from headwater.project.code import digest, file_digest, python_code
from headwater.project.documents import explain
from headwater.project.errors import ProjectError
from headwater.project.features import FeatureSpec
from headwater.project.learning import Tuning
from headwater.project.policies import has_tag
from headwater.project.regression import REGRESSION, ModelSpec, parse_model
from headwater.project.settings import Settings, environment_value
from headwater.project.tables import DAY, PII, ColumnNote, Grain, Input, Stage, Table, parse_share
from headwater.records.findings import Check, Severity

_RESERVED_SCHEMAS = ("raw", "clean", "quarantine")
_NOT_BEHAVIOUR = ("docs", "tags", "meta", "group", "access", "persist_docs", "grants")
_OWN_SETTINGS = ("independent_days", "lookback_days", "quarantine_up_to")
_THIS = re.compile(r"\{[{%](?:(?![}%]\}).)*?\bthis\b", re.DOTALL)
_LOOKUP = re.compile(r"""\b(env_var|var)\s*\(\s*(?:['"]([^'"]+)['"]\s*[,)])?""")


def outline_of(
    settings: Settings, manifest: Manifest, variables: Mapping[str, Any], compile_sql: Callable[[str], str]
) -> Outline:
    """`compile_sql` gives the SQL of a node, by its id."""
    return _Reader(settings, manifest, variables, compile_sql).outline()


class _Reader:
    def __init__(
        self,
        settings: Settings,
        manifest: Manifest,
        variables: Mapping[str, Any],
        compile_sql: Callable[[str], str],
    ) -> None:
        self._settings, self._manifest, self._variables = settings, manifest, variables
        self._compile_sql = compile_sql
        self._by_day: dict[str, bool] = {}
        self._nodes: dict[str, Any] = {**manifest.nodes, **manifest.sources}
        self._environment = {name for name in manifest.env_vars if not name.startswith("DBT_ENV_SECRET")}
        self._modules: set[str] = set()
        stock = {macro.name for macro in manifest.macros.values() if macro.package_name == "dbt"}
        own = [m for m in manifest.macros.values() if m.package_name == manifest.metadata.project_name]
        # dbt finds these by name while it runs, so no node lists them.
        found_late = (m for m in own if m.name in stock or re.search("__|^materialization_", m.name))
        self._overrides = [macro.unique_id for macro in found_late if not macro.name.startswith("generate_")]
        self._hooks = {n.name: n for n in manifest.nodes.values() if "on-run-start" in n.tags}

    def outline(self) -> Outline:
        built = [
            node
            for node in self._manifest.nodes.values()
            if node.resource_type in ("model", "seed", "snapshot") and not node.is_ephemeral
        ]
        tests = [n for n in self._manifest.nodes.values() if n.resource_type.value == "test"]
        daily = (
            n for n in built if n.config.materialized == "incremental" and _grain(n.config) is Grain.DAILY
        )
        keys = [test for node in daily for test in key_tests(node, _name(node))]
        return Outline(
            tables=tuple(self._table(node) for node in built),
            tests=(*(self._test(node, built) for node in tests if built or any(self._reads(node))), *keys),
            exposures=tuple(map(self._exposure, self._manifest.exposures.values())),
            node_ids={_name(node): node.unique_id for node in built},
            environment=tuple(sorted(self._environment)),
            modules=tuple(sorted(self._modules)),
        )

    def _table(self, node: Any) -> Table:
        config, file = node.config, _file(node)
        meta = _meta(node)
        if node.schema.lower() in _RESERVED_SCHEMAS:
            raise ProjectError(f"{file}: the schema '{node.schema}' is Headwater's. Use another folder.")
        if config.materialized in ("external", "table_function"):
            raise ProjectError(f"{file}: '{config.materialized}' models cannot be released. Use 'table'.")
        grain = _grain(config)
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
        if quarantine and (grain is Grain.CUMULATIVE or config.materialized == "view"):
            raise ProjectError(f"{file}: only table and daily models can quarantine rows.")
        code = self._code(node)
        code["settings"] = json.dumps({name: meta.get(name) for name in _OWN_SETTINGS})
        if features := _features(file, meta):
            code["features"] = features.model_dump_json()
        if model := _model(file, config.materialized, meta):
            code["model"] = model.model_dump_json(exclude={"retrain_every_days"}, exclude_defaults=True)
        text = "".join(code.values())
        # As in plain dbt, a day's batch sees all of an input that has no event_time or is taken by render().
        narrowed = ".render()" not in text
        if grain is not Grain.DAILY or (config.materialized == "view" and not self._is_by_day(node)):
            narrowed, lookback = False, None
        inputs = [
            Input(_name(parent), lookback or 0 if narrowed and by_day else lookback)
            for parent, by_day in self._reads(node)
        ]
        reads_itself = grain is Grain.DAILY and config.materialized != "view" and _THIS.search(text)
        if grain is Grain.CUMULATIVE or reads_itself:
            inputs.append(Input(_name(node), lookback if reads_itself else None))
        return Table(
            name=_name(node),
            stage=Stage.DBT,
            grain=grain,
            kind=config.materialized,
            file=file,
            code=code,
            inputs=tuple(dict.fromkeys(inputs)),
            independent_days=grain is Grain.DAILY and independent,
            quarantine_up_to=quarantine,
            learned=learned,
            description=node.description,
            owner=str(meta.get("owner", "")),
            features=features,
            model=model,
            tags=tuple(node.tags),
            notes={name: _note(file, column) for name, column in node.columns.items()},
        )

    def _test(self, node: Any, built: list[Any]) -> DataTest:
        # One that reads no table still has to run, so a model answers for it.
        tables = tuple(dict.fromkeys(_name(parent) for parent, _ in self._reads(node))) or (
            max(map(_name, built)),
        )
        metadata = getattr(node, "test_metadata", None)
        subject = self._subject(node)
        is_builtin = (
            subject is not None
            and metadata is not None
            and metadata.namespace is None
            and metadata.name in ("not_null", "accepted_values", "relationships", "unique")
            and f"macro.dbt.test_{metadata.name}" in node.depends_on.macros
            and node.config.fail_calc == "count(*)"
            and node.column_name is not None
        )
        severity = Severity.ERROR if node.config.severity.lower() == "error" else Severity.WARNING
        name = metadata.name if metadata else node.name
        return DataTest(
            id=node.unique_id,
            check=Check(subject or tables[-1], getattr(node, "column_name", None), name, severity, node.name),
            tables=tables,
            code={f"{node.name}: {key}": text for key, text in self._code(node).items()},
            builtin=name if is_builtin else None,
            where=node.config.where,
        )

    def _exposure(self, node: Any) -> Exposure:
        email = node.owner.email if isinstance(node.owner.email, str) else ", ".join(node.owner.email or ())
        owner = f"{node.owner.name} <{email}>" if node.owner.name and email else node.owner.name or email
        pending, tables = list(node.depends_on.nodes), set()
        while pending:
            parent = self._nodes.get(pending.pop())
            if parent and parent.is_ephemeral:
                pending += parent.depends_on_nodes
            elif parent:
                tables.add(_name(parent))
        return Exposure(
            node.name,
            str(node.type),
            owner,
            node.url or "",
            tuple(sorted(tables)),
            node.description,
            tuple(node.tags),
        )

    def _subject(self, test: Any) -> str | None:
        """The table under which a generic test is declared."""
        if attached := getattr(test, "attached_node", None):
            return None if self._nodes[attached].is_ephemeral else _name(self._nodes[attached])
        model = getattr(test, "test_metadata", None) and test.test_metadata.kwargs.get("model")
        named = re.search(r"source\('(.+?)', '(.+?)'\)", model or "")
        sources = (
            s for s in self._manifest.sources.values() if named and (s.source_name, s.name) == named.groups()
        )
        return next(map(_name, sources), None)

    def _reads(self, node: Any) -> Iterator[tuple[Any, bool]]:
        """The tables that a node reads, through ephemeral models, and whether dbt narrows each by day."""
        for parent in map(self._nodes.get, node.depends_on_nodes):
            if parent is None:
                continue
            by_day = parent.config.event_time == DAY
            if parent.is_ephemeral:
                if any(has_tag(_note(_file(parent), column).tags, PII) for column in parent.columns.values()):
                    raise ProjectError(
                        f"{_file(parent)}: an ephemeral model's tags reach no table. "
                        f"Make it a view, or put {PII} on the columns of the models that read it."
                    )
                by_day = by_day and self._is_by_day(parent)
                yield from ((table, by_day and inner) for table, inner in self._reads(parent))
            elif parent.resource_type == "source" and parent.schema not in ("raw", "clean"):
                raise ProjectError(
                    f"{_file(node)}: reads the source {_name(parent)}, which no gate has seen. "
                    "Give it a contract under sources/ and read it with source('raw', ...)."
                )
            else:
                yield parent, by_day

    def _is_by_day(self, node: Any) -> bool:
        """Whether a table with event_time '_day' has each day's rows once that day's deliveries are read."""
        if node.resource_type == "source":
            return True
        if node.config.materialized not in ("view", "ephemeral"):
            return _grain(node.config) is Grain.DAILY
        if node.unique_id not in self._by_day:
            lookback, independent = _declared_days(node)
            reads = list(self._reads(node))
            whole = {_name(parent) for parent, by_day in reads if not (by_day and self._is_by_day(parent))}
            inputs = {_name(parent): parent for parent, _ in reads}
            given = dict.fromkeys(inputs.keys() - whole, 0 if node.is_ephemeral else lookback or 0)
            sql = partial(self._compile_sql, node.unique_id)
            verdict = view_verdict(_file(node), self._code(node), sql, inputs, given)
            self._by_day[node.unique_id] = verdict.allows_batches(declared=independent)
        return self._by_day[node.unique_id]

    def _code(self, node: Any) -> dict[str, str]:
        file = _file(node)
        code = {file: node.raw_code}
        if node.resource_type == "seed":
            code[file] = file_digest(Path(node.root_path, node.original_file_path))
        elif getattr(node, "language", None) == "python" and (self._settings.root / file).is_file():
            code |= python_code(self._settings.root, self._settings.root / file)
            self._modules.update(code)
        config = {k: v for k, v in node.config.to_dict(omit_none=True).items() if k not in _NOT_BEHAVIOUR}
        if getattr(node.config, "contract", None) and node.config.contract.enforced:
            config["columns"] = [(c.name, c.data_type, c.constraints) for c in node.columns.values()]
        if metadata := getattr(node, "test_metadata", None):
            config["arguments"] = metadata.kwargs
        if re.search(r"\bmeta", node.raw_code) and node.config.materialized != REGRESSION:
            config["meta"] = node.config.meta
        code[f"{file} config"] = json.dumps(config, sort_keys=True, default=str)
        for parent in filter(None, map(self._nodes.get, node.depends_on_nodes)):
            if parent.is_ephemeral:
                code |= self._code(parent)
        code |= {name: hook.raw_code for name, hook in self._hooks.items()}
        pending = [*self._overrides, *(m for n in (node, *self._hooks.values()) for m in n.depends_on.macros)]
        while pending:
            macro = self._manifest.macros.get(pending.pop())
            if macro and macro.unique_id not in code and macro.package_name not in ("dbt", "dbt_duckdb"):
                code[macro.unique_id] = macro.macro_sql
                pending += macro.depends_on.macros
        return code | self._looked_up("".join(code.values()))

    def _looked_up(self, text: str) -> dict[str, str]:
        """The vars and environment variables that `text` reads. The latter may be secret, so go as digests."""
        found = {}
        for function, name in _LOOKUP.findall(text):
            if function == "env_var" and name:
                self._environment.add(name)
                found[f"env_var {name}"] = digest(environment_value(name))
            elif function == "var":
                scopes = [self._variables, *(v for v in self._variables.values() if isinstance(v, dict))]
                value = [scope.get(name) for scope in scopes if name in scope] if name else self._variables
                found[f"var {name}"] = json.dumps(value, sort_keys=True, default=str)
                found |= self._looked_up(found[f"var {name}"]) if "env_var" in found[f"var {name}"] else {}
        return found


def _name(node: Any) -> str:
    return f"{node.schema}.{node.identifier}".lower()


def _meta(node: Any) -> dict[str, Any]:
    return {**node.meta, **node.config.meta}


def _declared_days(node: Any) -> tuple[int | None, bool]:
    """A model's lookback_days and independent_days."""
    lookback, independent = _meta(node).get("lookback_days"), _meta(node).get("independent_days", False)
    if not isinstance(lookback, int | None) or (lookback or 0) < 0 or not isinstance(independent, bool):
        raise ProjectError(
            f"{_file(node)}: lookback_days is a whole number, and independent_days true or false."
        )
    return lookback, independent


def _features(file: str, meta: Mapping[str, Any]) -> FeatureSpec | None:
    try:
        return FeatureSpec.model_validate(meta["features"]) if "features" in meta else None
    except ValidationError as error:
        raise ProjectError(f"{file}: features: {explain(FeatureSpec, error.errors()[0])}") from None


def _model(file: str, materialized: str, meta: Mapping[str, Any]) -> ModelSpec | None:
    try:
        return parse_model(meta.get("model")) if materialized == REGRESSION else None
    except ValueError as error:
        raise ProjectError(f"{file}: {error}") from None


def _note(file: str, column: Any) -> ColumnNote:
    dropped = {**column.meta, **column.config.meta}.get("drop_tags", [])
    if not isinstance(dropped, list) or not all(isinstance(tag, str) for tag in dropped):
        raise ProjectError(f"{file}: {column.name}: drop_tags is a list of tags, such as [pii].")
    tags = tuple(dict.fromkeys([*column.tags, *column.config.tags]))
    return ColumnNote(description=column.description, tags=tags, drop_tags=tuple(dropped))


def _file(node: Any) -> str:
    return f"dbt_project/{node.original_file_path}"


def _grain(config: Any) -> Grain:
    by_day = config.event_time == DAY
    if config.materialized == "view":
        return Grain.DAILY if by_day else Grain.WHOLE
    if config.materialized == "incremental":
        is_daily = by_day and config.incremental_strategy == "microbatch" and config.batch_size == "day"
        return Grain.DAILY if is_daily else Grain.CUMULATIVE
    return Grain.CUMULATIVE if config.materialized == "snapshot" else Grain.WHOLE
