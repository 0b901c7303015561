"""Writes the advice for a debt item: which file to edit, and which setting to add."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import yaml

from headwater.checks.suites import FOLDER
from headwater.dbt.outline import Outline
from headwater.project.settings import Settings
from headwater.project.tables import Stage, Table

_ADVICE = {
    "no_description": {
        Stage.INGEST: "Add `description:` to {file}",
        Stage.SPARK: "Give the job's function a docstring in {file}",
        Stage.DBT: "Add `description:` to {name} in {file}",
    },
    "no_owner": {
        Stage.INGEST: "Add `owner:` to {file}",
        Stage.SPARK: 'Add `@job(owner="...")` in {file}',
        Stage.DBT: "Add `config: {{meta: {{owner: ...}}}}` to {name} in {file}",
    },
    "undescribed_columns": {
        Stage.INGEST: "Give each a `description:` in {file}",
        Stage.SPARK: 'Add `@job(columns={{"...": {{"description": "..."}}}})` in {file}',
        Stage.DBT: "Give each a `description:` under the columns of {name} in {file}",
    },
    "no_checks": {
        Stage.INGEST: "Mark columns `required: true` in {file}, or write {suite}",
        Stage.SPARK: "Write a suite in {suite}",
        Stage.DBT: "Add `data_tests:` to {name} in {file}",
    },
    "no_key": {
        Stage.INGEST: "Add `key: [...]` to {file}",
        Stage.SPARK: "Add `expect_compound_columns_to_be_unique` or `expect_column_values_to_be_unique` to {suite}",
        Stage.DBT: "Add a `unique` test to {name} in {file}, or `expect_compound_columns_to_be_unique` to {suite}",
    },
}
_NOT_OWN = ("target", "logs", "dbt_packages")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Edits:
    """Gives advice in the terms of each table's own tool: a contract, a Spark job or dbt."""

    def __init__(self, settings: Settings, outline: Outline) -> None:
        self._settings, self._outline = settings, outline

    def advice(self, table: Table, problem: str) -> str:
        suite = f"{FOLDER}/{table.name.replace('.', '/')}.json"
        return _ADVICE[problem][table.stage].format(
            file=self.file(table), name=self._name(table), suite=suite
        )

    def file(self, table: Table) -> str:
        """Return the file with a table's descriptions. For a model that has none, dbt's convention gives the name."""
        if table.stage is not Stage.DBT:
            return table.file
        folder = Path(table.file).parent
        return self._properties.get(self._name(table), f"{folder.as_posix()}/_{folder.name}.yml")

    def _name(self, table: Table) -> str:
        """Return dbt's name for a model, which may differ from its table's alias."""
        node = self._outline.node_ids.get(table.name)
        return node.split(".")[2] if node else table.name

    @cached_property
    def _properties(self) -> dict[str, str]:
        found = {}
        for folder, folders, names in os.walk(self._settings.dbt_project):
            folders[:] = [name for name in folders if name not in _NOT_OWN and not name.startswith(".")]
            for path in (Path(folder, name) for name in names if name.endswith((".yml", ".yaml"))):
                # dbt has accepted its properties files, so one of another shape is something else.
                with suppress(yaml.YAMLError, OSError, AttributeError, KeyError, TypeError):
                    document = yaml.load(path.read_bytes(), _LOADER)
                    for section in ("models", "seeds", "snapshots"):
                        for node in document.get(section) or ():
                            found[node["name"]] = path.relative_to(self._settings.root).as_posix()
        return found
