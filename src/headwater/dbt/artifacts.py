"""Finds the project's target path, and writes dbt's manifest.json there."""

import copy
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dbt.config.project import load_raw_project
from dbt.config.renderer import DbtProjectYamlRenderer
from dbt_common.utils.encoding import JSONEncoder

from headwater._compat.dbt.process_state import unnamed_locks
from headwater.dbt.invocation import Invocation
from headwater.dbt.run_results import is_dbts
from headwater.dbt.secrets import without_secret_values
from headwater.project.files import written_whole

_COMPILED = ("compiled", "compiled_code", "extra_ctes", "extra_ctes_injected")


def target_path(invocation: Invocation) -> str:
    """Return the project's own `target-path`, which a run overrides for dbt's working files."""
    written = load_raw_project(invocation.config.project_root).get("target-path", "target")
    return str(DbtProjectYamlRenderer(invocation.config).render_value(written))


def write_manifest(invocation: Invocation, path: Path, environment: Collection[str]) -> None:
    """Write the manifest as `dbt parse` does, masking the values of the secret variables among `environment`."""
    with unnamed_locks():
        manifest = copy.copy(invocation.manifest)
    manifest.nodes = {key: node for key, node in manifest.nodes.items() if is_dbts(key)}
    document: Any = manifest.writable_manifest().to_dict(omit_none=False, context={"artifact": True})
    for node in document["nodes"].values():
        for key in _COMPILED:  # hooks and ephemeral models are compiled in place, with values in them
            node.pop(key, None)
    text = json.dumps(document, cls=JSONEncoder)
    with written_whole(path) as partial:
        partial.write_text(without_secret_values(text, environment), encoding="utf-8")
