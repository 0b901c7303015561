"""Collects the results of a run's dbt nodes, and writes them to dbt's artifacts."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.dbt.outline import DataTest, UnitTest
from headwater.dbt.run_results import is_dbts, merged, write_run_results
from headwater.dbt.secrets import inlines_values, without_secret_values
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Task
from headwater.project.code import digest
from headwater.project.settings import environment_value
from headwater.project.tables import Table
from headwater.state.dbt_results import Effect, NodeResult, Timing, distinct
from headwater.state.findings import Finding, Severity
from headwater.state.runs import Run

if TYPE_CHECKING:
    from headwater.execute.context import RunContext

log = logging.getLogger("headwater")


@dataclass(frozen=True)
class CaseResult:
    """The result of one run of a test, as the build cache keeps it. It has no finding if the test passed."""

    finding: Finding | None = None
    node_result: NodeResult | None = None


class DbtLog:
    """The results of the dbt nodes that a run has built and tested.

    Another process may have run a node, so each result is kept in the build cache, and added here when it is used.
    """

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._builds: dict[tuple[str, date], NodeResult] = {}
        # By version, since attempts build a day differently.
        self._effects: dict[str, tuple[Effect, ...]] = {}
        self._tests: dict[str, NodeResult] = {}

    def begin(self) -> None:
        """Start a run's log."""
        self._builds, self._tests = {}, {}

    def of_build(self, table: Table, started: datetime, error: str | None = None) -> NodeResult | None:
        """Return the result of the build that has just ended, if it was of a dbt node."""
        if (node := self._context.definitions.outline.node_ids.get(table.name)) is None:
            return None
        result = self._traced(
            self._context.engines.sessions.traces.pop(node, None), node, table.code, started
        )
        return replace(result, status="error" if error else "success", message=error or "OK")

    def add_build(self, table: str, task: Task, result: NodeResult) -> None:
        self._builds[table, task.day] = result
        self._effects[task.version] = result.effects

    def of_test(
        self, test: DataTest | UnitTest, started: datetime, findings: Mapping[str, Finding | None]
    ) -> dict[str, CaseResult]:
        """Return the results of a test that has just ended, given its finding for each case that it judged."""
        if isinstance(test, DataTest) and test.sql:  # it stands for a constraint, and is no node of dbt's
            return {key: CaseResult(finding) for key, finding in findings.items()}
        code = test.code if isinstance(test, DataTest) else {}
        trace = self._traced(self._context.engines.sessions.traces.get(test.id), test.id, code, started)
        # One case speaks for all that passed.
        passed = [key for key, finding in findings.items() if finding is None][:1]
        return {
            key: CaseResult(finding, _verdict(trace, finding) if finding or key in passed else None)
            for key, finding in findings.items()
        }

    def add_test(self, key: str, result: CaseResult) -> None:
        if result.node_result:
            self._tests[key] = result.node_result

    def results(self) -> list[NodeResult]:
        """Return one result for each node that was run or, because a model before it failed, skipped."""
        found = merged([*self._builds.values(), *self._tests.values()])
        ran = {result.node for result in found}
        found += (NodeResult(node, "skipped") for node in self._after_errors() if node not in ran)
        return [result for result in found if is_dbts(result.node)]

    def effects(self, draft: Draft) -> tuple[Effect, ...]:
        """Return the effects of the builds that `draft` holds, and those of the tests."""
        staged = (partition for partitions in draft.staged.values() for partition in partitions.values())
        built = (effect for partition in staged for effect in self._effects.get(partition.version, ()))
        return distinct([*built, *(effect for result in self._tests.values() for effect in result.effects)])

    def write_artifacts(self, run: Run, earlier: Sequence[NodeResult] = ()) -> None:
        """Leave manifest.json and run_results.json in the project's target path, if any node was run.

        A promotion gives the results of its preview as `earlier`.
        """
        if not (results := list(earlier) or self.results()):
            return
        settings, outline = self._context.settings, self._context.definitions.outline
        chosen = environment_value("DBT_ENGINE_TARGET_PATH") or environment_value("DBT_TARGET_PATH")
        folder = settings.dbt_project / (chosen or outline.target_path)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._write_manifest(folder / "manifest.json")
            write_run_results(folder, run, results)
        except OSError as error:  # a deployed project may be read-only
            log.warning(
                "dbt's artifacts could not be written. Set DBT_TARGET_PATH to another folder: %s", error
            )

    def _write_manifest(self, path: Path) -> None:
        """Write manifest.json, if the project has changed or plain dbt has replaced the file."""
        outline, note = (
            self._context.definitions.outline,
            self._context.settings.state / "dbt" / "manifest.stamp",
        )

        def stamp() -> str:
            return digest(outline.key, str(path), path.stat().st_mtime_ns, path.stat().st_size)

        with suppress(FileNotFoundError):
            if note.read_text(encoding="utf-8") == stamp():
                return
        invocation = self._context.engines.dbt.invocation
        from headwater.dbt.artifacts import write_manifest

        write_manifest(invocation, path, outline.environment)
        note.write_text(stamp(), encoding="utf-8")

    def _traced(
        self, trace: NodeResult | None, node: str, code: Mapping[str, str], started: datetime
    ) -> NodeResult:
        """Return the session's record of a node with its execution time added, and without SQL that may hold values."""
        trace = trace or NodeResult(node, "")
        compiling = [timing for timing in trace.timings if timing.started_at >= started]
        executing = Timing("execute", compiling[-1].completed_at if compiling else started, datetime.now(UTC))
        sql = None if inlines_values(code) else trace.compiled_code
        sql = sql and without_secret_values(sql, self._context.definitions.outline.environment)
        return replace(trace, timings=(*compiling, executing), compiled_code=sql)

    def _after_errors(self) -> Iterator[str]:
        """Yield the ids of the nodes and tests that are downstream of a model that failed."""
        definitions = self._context.definitions
        failed = {table for (table, _), result in self._builds.items() if result.status == "error"}
        unbuilt = {
            name for name, above in definitions.graph.ancestors.items() if not failed.isdisjoint(above)
        }
        yield from (node for table, node in definitions.outline.node_ids.items() if table in unbuilt)
        tests = (test for test in definitions.outline.tests if test.code and not test.sql)
        yield from (test.id for test in tests if not (failed | unbuilt).isdisjoint(test.tables))


def _verdict(trace: NodeResult, finding: Finding | None) -> NodeResult:
    if finding is None:
        return replace(trace, status="pass", failures=0)
    if finding.message.startswith(f"{finding.check.name} failed:") or " could not run: " in finding.message:
        return replace(trace, status="error", message=finding.message)
    status = "fail" if finding.check.severity is Severity.ERROR else "warn"
    return replace(trace, status=status, message=finding.message, failures=finding.rows or 1)
