"""Gathers all the text that decides a dbt node's rows, from which its fingerprint is made."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from headwater.dbt.nodes import Nodes, file_of
from headwater.project.code import digest, file_digest, python_code
from headwater.project.regression import REGRESSION
from headwater.project.settings import Settings, environment_value

_NOT_BEHAVIOUR = ("docs", "tags", "meta", "group", "access", "persist_docs", "grants")
_LOOKUP = re.compile(r"""\b(env_var|var)\s*\(\s*(?:['"]([^'"]+)['"]\s*[,)])?""")


class NodeCode:
    """The code of a project's nodes. `environment` and `modules` collect what that code depends on."""

    def __init__(self, settings: Settings, nodes: Nodes, variables: Mapping[str, Any]) -> None:
        manifest = nodes.manifest
        self._settings, self._nodes, self._manifest, self._variables = settings, nodes, manifest, variables
        self.environment = {name for name in manifest.env_vars if not name.startswith("DBT_ENV_SECRET")}
        self.modules: set[str] = set()
        stock = {macro.name for macro in manifest.macros.values() if macro.package_name == "dbt"}
        own = [m for m in manifest.macros.values() if m.package_name == manifest.metadata.project_name]
        # dbt finds these by name while it runs, so no node lists them.
        found_late = (m for m in own if m.name in stock or re.search("__|^materialization_", m.name))
        self._overrides = [macro.unique_id for macro in found_late if not macro.name.startswith("generate_")]
        self._hooks = {n.name: n for n in manifest.nodes.values() if "on-run-start" in n.tags}

    def of(self, node: Any) -> dict[str, str]:
        """A node's code, by file, macro or variable."""
        file = file_of(node)
        code = {file: node.raw_code}
        if node.resource_type == "seed":
            code[file] = file_digest(Path(node.root_path, node.original_file_path))
        elif getattr(node, "language", None) == "python" and (self._settings.root / file).is_file():
            code |= python_code(self._settings.root, self._settings.root / file)
            self.modules.update(code)
        config = {k: v for k, v in node.config.to_dict(omit_none=True).items() if k not in _NOT_BEHAVIOUR}
        if getattr(node.config, "contract", None) and node.config.contract.enforced:
            config["columns"] = [(c.name, c.data_type, c.constraints) for c in node.columns.values()]
        if metadata := getattr(node, "test_metadata", None):
            config["arguments"] = metadata.kwargs
        if re.search(r"\bmeta", node.raw_code) and node.config.materialized != REGRESSION:
            config["meta"] = node.config.meta
        code[f"{file} config"] = json.dumps(config, sort_keys=True, default=str)
        for parent in self._nodes.parents(node):
            if parent.is_ephemeral:
                code |= self.of(parent)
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
                self.environment.add(name)
                found[f"env_var {name}"] = digest(environment_value(name))
            elif function == "var":
                scopes = [self._variables, *(v for v in self._variables.values() if isinstance(v, dict))]
                value = [scope.get(name) for scope in scopes if name in scope] if name else self._variables
                found[f"var {name}"] = json.dumps(value, sort_keys=True, default=str)
                found |= self._looked_up(found[f"var {name}"]) if "env_var" in found[f"var {name}"] else {}
        return found
