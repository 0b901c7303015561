"""Finds the hooks that a run would refuse, without running any."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import duckdb
from dbt.artifacts.resources.types import RunHookType
from dbt.hooks import get_hook_dict
from dbt_common.exceptions import DbtBaseException

from headwater.dbt.checking.dry_run import DryRun, NeedsRows
from headwater.dbt.effects.guard import Refusal, StatementGuard, refuse_lost
from headwater.dbt.effects.side_tables import unnamed_by_models
from headwater.dbt.effects.statements import Statement, split
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes, file_of, table_name
from headwater.lake import duck

_UNKNOWN = (NeedsRows, DbtBaseException, duckdb.Error)


def refused_hooks(invocation: Invocation, dry: DryRun) -> list[str]:
    """Return a message for each hook that a run would refuse.

    If a hook can be rendered only in a run, it and the later hooks of its node are not checked.
    """
    with closing(duckdb.connect(config={"enable_external_access": False})) as connection:
        return list(_HookReview(invocation, dry, connection).refusals())


class _HookReview:
    """Shows hooks to the guard without running them, over a database that has only the names of their targets."""

    def __init__(self, invocation: Invocation, dry: DryRun, connection: duck.Connection) -> None:
        self._invocation, self._dry, self._connection = invocation, dry, connection
        self._guard = StatementGuard(invocation, Path(invocation.config.project_root))

    def refusals(self) -> Iterator[str]:
        credentials: Any = self._invocation.config.credentials
        for database in credentials.attach or ():
            self._attach((database.alias or Path(database.path).stem).strip('"'))
        self._attach(credentials.database)
        self._connection.execute(f"use {duck.quote(credentials.database)}")
        nodes = Nodes(self._invocation.manifest).built()
        hooked = (node for node in nodes if node.config.pre_hook or node.config.post_hook)
        for subject in (RunHookType.Start, *hooked, RunHookType.End):
            is_node = not isinstance(subject, RunHookType)
            try:
                with suppress(*_UNKNOWN):
                    self._node(subject) if is_node else self._run(subject)
            except Refusal as refusal:
                where = file_of(subject) if is_node else f"dbt_project/dbt_project.yml: {subject}"
                yield f"{where}: {refusal.summary}."

    def _run(self, end: Any) -> None:
        invocation = self._invocation
        context: dict[str, list[Any]] = {"results": [], "schemas": [], "database_schemas": []}
        with self._guard.watching(None) as activity:
            for hook in invocation.hooks.at(end):
                self._show(str(get_hook_dict(self._dry.compile(hook, context)).get("sql") or ""))
        tables = activity.side_tables
        is_start = end is RunHookType.Start
        refuse_lost(unnamed_by_models(tables.added_to, invocation.manifest) if is_start else tables.added_to)

    def _node(self, node: Any) -> None:
        def in_order(hooks: Sequence[Any], *, first: bool) -> list[Any]:
            return sorted(hooks, key=lambda hook: hook.transaction != first)

        with self._guard.watching(table_name(node)) as activity:
            for hook in in_order(node.config.pre_hook, first=False):
                self._show(self._dry.render(node, hook.sql))
            self._show(node.config.get("sql_header") or "")
            self._show(f"create table {duck.quote_table(table_name(node))} (built boolean)")
            activity.side_tables.assume_read()
            for hook in in_order(node.config.post_hook, first=True):
                self._show(self._dry.render(node, hook.sql))
        if lost := activity.side_tables.lost:
            self._dry.compile(node)  # if it runs queries, they may make these tables temporary
            refuse_lost(lost)

    def _show(self, sql: str) -> None:
        for statement in split(self._connection, sql):
            if statement.kind == "ATTACH":
                self._attach(statement.attached_name)
            elif statement.verb == "use":
                raise NeedsRows
            else:
                self._guard.review(self._connection, statement)
                self._note_temporary(statement)

    def _attach(self, name: str) -> None:
        self._connection.execute(f"attach if not exists ':memory:' as {duck.quote(name)}")
        self._guard.attachments.stand_in(name)

    def _note_temporary(self, statement: Statement) -> None:
        if statement.is_temporary and statement.object_type in ("table", "view"):
            self._connection.execute(
                f"create or replace temp table {duck.quote(statement.target[-1])} (x int)"
            )
