"""Writes dbt's run_results.json, without loading dbt: the process that ends a run may have built nothing."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

from headwater.project.files import written_whole
from headwater.state.dbt_results import NodeResult, Timing
from headwater.state.runs import Run

THREAD = "Thread-1"
_SCHEMA = "https://schemas.getdbt.com/dbt/run-results/v6.json"
_BEST_FIRST = ("skipped", "success", "pass", "warn", "fail", "error")


def is_dbts(node: str) -> bool:
    """Return whether plain dbt has a node of this id. It lacks the models that Headwater adds for declared sources."""
    return not node.startswith("model.source.")


def merged(results: Iterable[NodeResult]) -> list[NodeResult]:
    """Return one result for each node: its worst of all the days, with their total time."""
    by_node: dict[str, list[NodeResult]] = {}
    for result in results:
        by_node.setdefault(result.node, []).append(result)
    return list(map(_merge, by_node.values()))


def write_run_results(folder: Path, run: Run, results: Sequence[NodeResult]) -> None:
    now = datetime.now(UTC)
    document = {
        "metadata": {
            "dbt_schema_version": _SCHEMA,
            "dbt_version": version("dbt-core"),
            "generated_at": _time(now),
            "invocation_id": run.id,
            "invocation_started_at": _time(run.started_at),
            "env": {},
        },
        "results": list(map(_entry, results)),
        "elapsed_time": (now - run.started_at).total_seconds(),
        # `dbt retry` repeats these. Naming no target has it build in the developer's own.
        "args": {"which": "build", "invocation_command": "dbt build", "vars": {}},
    }
    with written_whole(folder / "run_results.json") as partial:
        partial.write_text(json.dumps(document), encoding="utf-8")


def _merge(results: Sequence[NodeResult]) -> NodeResult:
    worst = max(reversed(results), key=lambda each: (_BEST_FIRST.index(each.status), each.failures or 0))
    spans = {timing for result in results for timing in result.timings}
    timings, start = list[Timing](), min((span.started_at for span in spans), default=datetime.now(UTC))
    for name in sorted({span.name for span in spans}):
        took = sum((span.completed_at - span.started_at for span in spans if span.name == name), timedelta())
        timings.append(Timing(name, start, start + took))
        start += took
    code = next((each.compiled_code for each in (worst, *reversed(results)) if each.compiled_code), None)
    return replace(worst, timings=tuple(timings), compiled_code=code, effects=())


def _entry(result: NodeResult) -> dict[str, Any]:
    return {
        "unique_id": result.node,
        "status": result.status,
        "timing": [
            {
                "name": each.name,
                "started_at": _time(each.started_at),
                "completed_at": _time(each.completed_at),
            }
            for each in result.timings
        ],
        "thread_id": THREAD,
        "execution_time": result.seconds,
        "adapter_response": {"_message": "OK"} if result.status == "success" else {},
        "message": result.message,
        "failures": result.failures,
        "compiled": None if result.node.startswith(("seed.", "unit_test.")) else bool(result.compiled_code),
        "compiled_code": result.compiled_code,
        "relation_name": result.relation_name,
        "batch_results": None,
    }


def _time(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
