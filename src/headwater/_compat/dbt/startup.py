"""Intercepts the work that dbt repeats each time it starts, so that it can be cached or skipped."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import MISSING
from functools import partial
from typing import Any
from unittest.mock import patch

from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt.artifacts.resources.v1.components import Contract
from dbt.artifacts.resources.v1.config import TestConfig
from dbt.artifacts.resources.v1.model import ModelConfig
from dbt.artifacts.resources.v1.source_definition import SourceConfig
from dbt.contracts import project
from dbt.contracts.graph import nodes, unparsed
from dbt.contracts.selection import SelectorFile
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients.jinja import MacroFuzzEnvironment
from mashumaro.jsonschema import schema

# The classes whose JSON schemas dbt makes as it parses a project with models, sources and tests.
VALIDATED: tuple[Any, ...] = (
    *(
        project.Project,
        project.ProjectFlags,
        project.PackageConfig,
        project.ProfileConfig,
        project.Configuration,
    ),
    *(DuckDBCredentials, SelectorFile, Contract, ModelConfig, SourceConfig, TestConfig),
    *(
        nodes.ModelNode,
        nodes.GenericTestNode,
        unparsed.UnparsedModelUpdate,
        unparsed.UnparsedSourceDefinition,
    ),
)


def wrapping_templates(
    method: str, wrapper: Callable[[Callable[[], Any], Any, str], Any]
) -> AbstractContextManager[object]:
    """Call `wrapper(do_it, environment, source)` whenever dbt has Jinja `parse` or `compile` a template's text."""
    own = getattr(MacroFuzzEnvironment, method)

    def wrapped(environment: Any, source: Any, *others: Any, **options: Any) -> Any:
        do_it = partial(own, environment, source, *others, **options)
        return (
            do_it()
            if others or options or not isinstance(source, str)
            else wrapper(do_it, environment, source)
        )

    return patch.object(MacroFuzzEnvironment, method, wrapped)


def skipping_schema_defaults() -> AbstractContextManager[object]:
    """Leave default values out of dbt's JSON schemas. Validation ignores them, and a class is compiled for each."""
    return patch.object(schema, "_default", lambda *_: MISSING)


def skipping_flag_sources() -> AbstractContextManager[object]:
    """Stop dbt from searching every loaded module for a name that only a deprecation warning would show."""
    return patch.object(BehaviorFlagRendered, "_default_source", staticmethod(lambda: "dbt"))
