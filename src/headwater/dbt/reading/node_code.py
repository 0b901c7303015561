"""Gathers all the text that decides a dbt node's rows, from which its fingerprint is made."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from headwater.dbt.files_read import MAY_READ_FILES, digest_of_files, paths_in_sql, paths_in_text
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes, file_of
from headwater.dbt.parsing.profile import TARGET, settings_for_rows
from headwater.dbt.reading.project_code import dispatched_overrides, plugin_files, project_settings
from headwater.project.code import digest, file_digest, python_code
from headwater.project.errors import StepError
from headwater.project.settings import Settings, environment_value
from headwater.project.tables import REGRESSION

_NOT_BEHAVIOUR = ("docs", "tags", "meta", "group", "access", "persist_docs", "grants")
_TARGET = re.compile(r"""\btarget\s*(\.|\[\s*['"]|\.get\(\s*['"])name\b""")
_LOOKUP = re.compile(r"""\b(env_var|var)\s*\(\s*(?:['"]([^'"]+)['"]\s*[,)])?""")


def config_text(node: Any, **overrides: str) -> str:
    """Return the part of a node's config that decides its rows, as text for its fingerprint."""
    config = {k: v for k, v in node.config.to_dict(omit_none=True).items() if k not in _NOT_BEHAVIOUR}
    if getattr(node.config, "contract", None) and node.config.contract.enforced:
        config["columns"] = [(c.name, c.data_type, c.constraints) for c in node.columns.values()]
    if metadata := getattr(node, "test_metadata", None):
        config["arguments"] = metadata.kwargs
    if re.search(r"\bmeta", node.raw_code) and node.config.materialized != REGRESSION:
        config["meta"] = node.config.meta
    return json.dumps(config | overrides, sort_keys=True, default=str)


class NodeCode:
    """Gives the code of each of a project's nodes.

    As it is asked, it collects in `environment`, `modules` and `files` what that code depends on.
    """

    def __init__(
        self, settings: Settings, nodes: Nodes, invocation: Invocation, compile_sql: Callable[[str], str]
    ) -> None:
        manifest, config = nodes.manifest, invocation.config
        self._settings, self._nodes, self._manifest = settings, nodes, manifest
        self._variables, self._compile_sql = config.vars.to_dict(), compile_sql
        self._credentials: Any = config.credentials
        read = {*manifest.env_vars, *config.project_env_vars, *config.profile_env_vars}
        self.environment = {name for name in read if not name.startswith("DBT_ENV_SECRET")}
        self.modules: set[str] = set()
        self.files: dict[str, str] = {}  # a digest of the files that each path or pattern names
        self._config = config
        self._hooks = {n.name: n for n in manifest.nodes.values() if "on-run-start" in n.tags}

    @cached_property
    def settings_for_rows(self) -> Mapping[str, str]:
        """The profile's settings that can change a model's rows."""
        return settings_for_rows(self._credentials, self._settings.timezone)

    @cached_property
    def _overrides(self) -> list[str]:
        """The macros that dbt looks up by name while it runs, so that they are in no node's `depends_on`."""
        macros, project = self._manifest.macros.values(), self._manifest.metadata.project_name
        stock = {macro.name for macro in macros if macro.package_name == "dbt"}
        own = (m for m in macros if m.package_name == project and not m.name.startswith("generate_"))
        found = [m.unique_id for m in own if m.name in stock or re.search("__|^materialization_", m.name)]
        return [*found, *dispatched_overrides(self._manifest, self._config)]

    @cached_property
    def _project_settings(self) -> dict[str, str]:
        plugins = plugin_files(self._credentials, self._settings.root)
        self.modules.update(plugins)
        return project_settings(self._config, self._settings.root, plugins)

    def of(self, node: Any) -> dict[str, str]:
        """Return all that decides a node's rows, by file, macro or variable, including the project-wide code."""
        code = self._own(node) | self.of_session() | self._project_settings
        if self.settings_for_rows:
            code["profile settings"] = digest(self.settings_for_rows)
        if _TARGET.search(text := "".join(code.values())):
            code["target"] = digest(TARGET, self._credentials.schema, self._credentials.database)
        paths = [*self.paths_read(node), *paths_in_text(text, is_python=False)]
        return code | self._looked_up(text) | {f"file {path}": self._digest(path) for path in paths}

    def of_session(self) -> dict[str, str]:
        """Return the code that every node runs under: on-run-start, its macros, and the macros that override dbt's."""
        hooks = self._hooks.values()
        macros = self._macros([*self._overrides, *(m for hook in hooks for m in hook.depends_on.macros)])
        return {hook.name: hook.raw_code for hook in hooks} | macros

    def text_of(self, node: Any) -> str:
        """Return a node's own code as one text, with its config, macros and vars, and its ephemeral models."""
        code = self._own(node)
        return "\n".join((code | self._looked_up("".join(code.values()))).values())

    def paths_read(self, node: Any) -> list[str]:
        """Return the paths and patterns of the files that a node reads by itself, relative to the dbt project."""
        if node.resource_type == "seed":
            return []
        text = self.text_of(node)
        if getattr(node, "language", None) == "python":
            return paths_in_text(text, is_python=True)
        reads_a_source = any(map(self._is_read_in_place, node.depends_on.nodes))
        if not (reads_a_source or MAY_READ_FILES.search(text)):
            return []
        try:
            return paths_in_sql(file_of(node), self._compile_sql(node.unique_id))
        except StepError:  # it compiles only once its inputs are built
            return paths_in_text(text, is_python=False)

    def _is_read_in_place(self, node_id: str) -> bool:
        source = self._manifest.sources.get(node_id)
        return source is not None and self._nodes.table_behind(source) is None

    def _digest(self, pattern: str) -> str:
        if pattern not in self.files:
            self.files[pattern] = digest_of_files(self._settings.dbt_project, pattern)
        return self.files[pattern]

    def _own(self, node: Any) -> dict[str, str]:
        file = file_of(node)
        code = {file: node.raw_code}
        if node.resource_type == "seed":
            code[file] = file_digest(Path(node.root_path, node.original_file_path))
        elif getattr(node, "language", None) == "python" and (self._settings.root / file).is_file():
            code |= python_code(self._settings.root, self._settings.root / file)
            self.modules.update(code)
        code[f"{file} config"] = config_text(node)
        for parent in self._nodes.parents(node):
            if parent.is_ephemeral:
                code |= self._own(parent)
        return code | self._macros(node.depends_on.macros)

    def _macros(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the text of these macros and of all that they call, leaving out dbt's own."""
        code, pending = dict[str, str](), list(ids)
        while pending:
            macro = self._manifest.macros.get(pending.pop())
            if macro and macro.unique_id not in code and macro.package_name not in ("dbt", "dbt_duckdb"):
                code[macro.unique_id] = macro.macro_sql
                pending += macro.depends_on.macros
        return code

    def _looked_up(self, text: str) -> dict[str, str]:
        """Return the vars that `text` reads, and digests of its environment variables, which may be secret."""
        found = {}
        for function, name in _LOOKUP.findall(text):
            if function == "env_var" and name:
                self.environment.add(name)
                found[f"env_var {name}"] = digest(environment_value(name))
            elif function == "var":
                scopes = [self._variables, *(v for v in self._variables.values() if isinstance(v, dict))]
                value = [scope.get(name) for scope in scopes if name in scope] if name else self._variables
                found[f"var {name}"] = json.dumps(value, sort_keys=True, default=str)
                found |= self._looked_up(found[f"var {name}"]) if "env_var" in found[f"var {name}"] else {}
        return found
