"""Finds a parsed project's plain models and tests, and compiles them."""

import copy
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import duckdb
from dbt_common.exceptions import DbtBaseException, env_secrets

from headwater._compat.dbt.rendering import SerialCompiler
from headwater._compat.dbt.runners import set_batch
from headwater.dbt.building.batches import Batch
from headwater.dbt.building.materializations import Materializations
from headwater.dbt.building.snapshots import STAMP
from headwater.dbt.effects.statements import split
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes
from headwater.dbt.plain.compiled import ANY_BATCH, CompiledNode, Thresholds
from headwater.dbt.reading.purity import Impure, Purity, Restricted, without_chance
from headwater.dbt.secrets import without_secret_values
from headwater.lake import duck

_ANOTHER_BATCH: Batch = (
    datetime(2222, 10, 23, 4, 5, 6, tzinfo=UTC),
    datetime(2333, 12, 30, 7, 8, 9, tzinfo=UTC),
)


def thresholds_of(config: Any) -> Thresholds:
    return Thresholds(config.fail_calc, config.warn_if, config.error_if, config.limit)


def compiled_model(invocation: Invocation, node: Any, code: str) -> CompiledNode:
    relation = invocation.adapter.Relation.create_from(invocation.config, node).render()
    return CompiledNode(code, node.relation_name, relation, node.config.materialized)


class PlainCompiler:
    """Compiles the nodes that can be run without dbt. `environment` names the variables that the project reads."""

    def __init__(self, invocation: Invocation, environment: Collection[str]) -> None:
        self._config, self._manifest = invocation.config, invocation.manifest
        self._invocation, self._environment = invocation, environment
        self._pure_ephemerals: dict[str, bool] = {}

    def compile(self, node_ids: Iterable[str]) -> dict[str, CompiledNode]:
        """Return those of the nodes that are plain, by id. One that fails to compile is left for dbt to report."""
        packages = {macro.package_name for macro in self._manifest.macros.values()}
        materializations, found = Materializations(self._config, self._manifest), {}
        with Purity(self._config.vars.to_dict(), packages).enforced(), closing(duckdb.connect()) as parser:
            for node_id in node_ids:
                node: Any = self._manifest.nodes.get(node_id)
                with suppress(DbtBaseException, Impure):
                    if node and node.resource_type == "test":
                        found[node_id] = self._test(node)
                    elif node and materializations.only_creates(node):
                        found[node_id] = self._model(node, parser)
        return found

    def has_secret(self, text: str) -> bool:
        """Return whether a text holds the value of a secret environment variable, and so must not be stored."""
        return without_secret_values(text, self._environment) != text or any(s in text for s in env_secrets())

    @cached_property
    def _nodes(self) -> Nodes:
        return Nodes(self._manifest)

    @cached_property
    def _compiler(self) -> SerialCompiler:
        return SerialCompiler(self._config, self._manifest)

    def _test(self, node: Any) -> CompiledNode:
        return CompiledNode(self._code(node), node.relation_name, thresholds=thresholds_of(node.config))

    def _model(self, node: Any, parser: duck.Connection) -> CompiledNode:
        compiled = compiled_model(self._invocation, node, self._code(node))
        statements = split(parser, compiled.statement(compiled.code))
        if len(statements) != 1 or statements[0].nested_write or statements[0].writes_remotely:
            raise Impure("it is for the guard to review")
        return compiled

    def _code(self, original: Any) -> str:
        """Return a node's compiled code. Raises Impure, or dbt's error around it, if that cannot be kept."""
        ephemerals = (parent for parent in self._nodes.parents(original) if parent.is_ephemeral)
        if not all(map(self._is_pure, ephemerals)):
            raise Impure("an ephemeral model")
        node = _to_compile(original)

        def code_for(batch: Batch) -> str:
            set_batch(node, *batch, in_config=Restricted({}))
            return self._compiler.sql(node)

        with without_chance():
            if node.config.materialized != "incremental":
                code = self._compiler.sql(node)
            # A template could take dbt's filter apart, and so use the bounds in some other form.
            elif CompiledNode(code := code_for(ANY_BATCH)).code_for(_ANOTHER_BATCH) != code_for(
                _ANOTHER_BATCH
            ):
                raise Impure("the batch")
        if STAMP in code or self.has_secret(code):
            raise Impure("a snapshot's time, or a secret")
        return code

    def _is_pure(self, ephemeral: Any) -> bool:
        """Return whether an ephemeral model is pure. dbt compiles it only once, so its readers would not show that."""
        if ephemeral.unique_id not in self._pure_ephemerals:
            self._pure_ephemerals[ephemeral.unique_id] = False
            with suppress(DbtBaseException, Impure):
                self._code(ephemeral)
                self._pure_ephemerals[ephemeral.unique_id] = True
        return self._pure_ephemerals[ephemeral.unique_id]


def _to_compile(node: Any) -> Any:
    """Return a copy of a node with its own copies of all that compiling it, or its template, can change."""
    metadata = {"test_metadata": copy.deepcopy(node.test_metadata)} if hasattr(node, "test_metadata") else {}
    own = {name: copy.deepcopy(getattr(node, name)) for name in ("config", "depends_on")}
    if getattr(node, "all_constraints", None):
        return copy.deepcopy(node)
    return replace(node, **own, **metadata)
