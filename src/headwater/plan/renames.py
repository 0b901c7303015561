"""Finds the dbt models that have been renamed: a table that is gone, and a new one with just its code."""

import json
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from headwater.project.graph import Graph
from headwater.project.same_code import says_the_same
from headwater.project.tables import Stage, Table
from headwater.state.partitions import TableHead

log = logging.getLogger("headwater")

Code = Mapping[str, str]

_REF = r"""ref\(\s*(['"])(?P<name>\w+)\1\s*\)"""
# Anywhere else, such as in a string or a macro's argument, the name could end up in rows.
_REF_AS_A_TABLE = rf"""(?<!')\{{\{{-?\s*{_REF}\s*-?\}}\}}"""
_READS_ITS_NAME = re.compile(r"\b(this|model)\s*[.\[|~]|'\{\{-?\s*this\b")
_ALIAS = re.compile(r"""alias=(['"])\w+\1""")


@dataclass
class Renames:
    """New names by old: of tables, and of the models as `ref` knows them."""

    tables: dict[str, str] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)

    def __call__(self, name: str) -> str:
        return self.tables.get(name, name)

    def adding(self, old: str, code: Code, new: Table) -> "Renames":
        """Return these renames and one more. `code` is the old table's."""
        models = {old.partition(".")[2]: new.name.partition(".")[2]}
        if len(files := _model_files(code) - _model_files(new.code)) == 1 and not new.file.endswith(".yml"):
            models[PurePosixPath(files.pop()).stem] = PurePosixPath(new.file).stem
        return Renames(self.tables | {old: new.name}, self.models | models)

    def explain(self, old: Code, new: Code, *, with_checks: bool = True) -> bool:
        """Return whether two versions of a table's code differ by these renames alone."""
        if not with_checks:
            old, new = (
                {key: text for key, text in code.items() if not _is_check(key)} for code in (old, new)
            )
        before, after = self._without_names(old, self), self._without_names(new, Renames())
        return (len(before), len(after)) == (len(old), len(new)) and says_the_same(before, after)

    def _without_names(self, code: Code, renames: "Renames") -> dict[str, str]:
        """Return code with no folders, and with its renamed models left out of its keys, and renamed in its text."""
        names = "|".join(map(re.escape, sorted({*self.models, *self.models.values()}, key=len, reverse=True)))
        return {
            re.sub(rf"(?<![a-z0-9])({names})(?![a-z0-9])", "*", re.sub(r"\S*/", "", key))
            if "/" in key or _is_check(key)
            else key: renames._in_text(key, text)
            for key, text in code.items()
        }

    def _in_text(self, key: str, text: str) -> str:
        def renamed(ref: re.Match[str]) -> str:
            return f"{{{{ ref('{self.models.get(ref['name'], ref['name'])}') }}}}"

        if key.endswith(" config"):
            text = json.dumps({k: v for k, v in json.loads(text).items() if k not in ("alias", "schema")})
        if key.endswith("hidden columns"):
            return json.dumps(
                {self(name): hidden for name, hidden in json.loads(text).items()}, sort_keys=True
            )
        if _is_check(key):
            return re.sub(_REF, renamed, _ALIAS.sub("", text))
        return re.sub(_REF_AS_A_TABLE, renamed, text)


def find_renames(graph: Graph, heads: Mapping[str, TableHead], code_of: Callable[[str], Code]) -> Renames:
    """Return the renames that are certain: each old table fits one new one, and no other old table fits that."""
    gone = [head for name, head in heads.items() if name not in graph.tables and not head.features]
    new = [t for t in graph.tables.values() if t.stage is Stage.DBT and t.name not in heads and not t.meta]
    found = Renames()

    def fits(head: TableHead, table: Table) -> bool:
        return (
            (head.kind, head.materialization) == (table.kind, table.materialization)
            and not _READS_ITS_NAME.search(table.code.get(table.file, ""))
            and found.adding(head.name, code := code_of(head.name), table).explain(
                code, table.code, with_checks=False
            )
        )

    for table in new:  # in build order, so that a renamed model's renamed inputs are known
        olds = [head for head in gone if head.name not in found.tables and fits(head, table)]
        if len(olds) == 1 and sum(fits(olds[0], other) for other in new) == 1:
            found = found.adding(olds[0].name, code_of(olds[0].name), table)
        elif olds:
            had = " and ".join(head.name for head in olds)
            log.warning(
                "%s has the code of %s, but the match is not one to one. It is built anew.", table.name, had
            )
    return found


def former_graph(graph: Graph, renames: Renames, code_of: Callable[[str], Code]) -> Graph:
    """Return the project as it was before the renames, with all its other edits. Its digests are the stored ones."""
    was = Renames({new: old for old, new in renames.tables.items()})

    def former(table: Table) -> Table:
        inputs = tuple(replace(source, table=was(source.table)) for source in table.inputs)
        if inputs == table.inputs and table.name not in was.tables and not any(map(_is_check, table.code)):
            return table
        old = code_of(was(table.name))
        code = dict(old) if renames.explain(old, table.code) else table.code
        return replace(table, name=was(table.name), inputs=inputs, code=code)

    return Graph.of(map(former, graph.tables.values()))


def _is_check(key: str) -> bool:
    """Return whether an entry of a table's code is a dbt test's, or its suite."""
    return ": " in key or key.startswith("expectations/")


def _model_files(code: Code) -> set[str]:
    return {key.removesuffix(" config") for key in code if key.endswith(" config") and not _is_check(key)}
