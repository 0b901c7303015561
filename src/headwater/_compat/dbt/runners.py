"""Runs single nodes, batches and hooks with the classes behind `dbt build`."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from dbt.artifacts.resources.types import RunHookType
from dbt.artifacts.schemas.results import RunStatus
from dbt.compilation import Compiler
from dbt.contracts.graph.nodes import BatchContext
from dbt.materializations.incremental.microbatch import MicrobatchBuilder
from dbt.task.run import MicrobatchBatchRunner, ModelRunner, RunTask
from dbt.task.seed import SeedRunner
from dbt.task.snapshot import SnapshotRunner
from dbt.task.test import TestRunner

_RUNNERS = {"seed": SeedRunner, "snapshot": SnapshotRunner, "test": TestRunner, "unit_test": TestRunner}
compile_node = Compiler.compile_node  # dbt's own, whatever replace_compile_node() has put in its place


class BatchRunner(MicrobatchBatchRunner):
    """Runs one batch of a microbatch model, and raises the error that dbt's own runner would swallow."""

    def _execute_model(self, hook_ctx: Any, context_config: Any, model: Any, context: Any, macro: Any) -> Any:
        context.update(MicrobatchBuilder.build_jinja_context_for_batch(model, self.incremental_batch))
        return ModelRunner._execute_model(self, hook_ctx, context_config, model, context, macro)


class RunHooks:
    """The on-run-start and on-run-end hooks of a project and its packages."""

    def __init__(self, flags: Any, config: Any, manifest: Any) -> None:
        self._arguments = flags, config, manifest

    def at(self, end: RunHookType) -> list[Any]:
        """Return the hooks of one end of a run, in the order in which dbt runs them."""
        return list(RunTask(*self._arguments).get_hooks_by_type(end))

    def render(self, adapter: Any, hook: Any, number: int, context: Mapping[str, Any]) -> str:
        return str(RunTask(*self._arguments).get_hook_sql(adapter, hook, number, number, dict(context)))

    def run_at_start(self, adapter: Any) -> str | None:
        """Run the on-run-start hooks. Returns dbt's message if one fails."""
        task = RunTask(*self._arguments)
        is_done = task.safe_run_hooks(adapter, RunHookType.Start, {}) == RunStatus.Success
        return None if is_done else str(task.node_results[-1].message)


def node_runner(config: Any, adapter: Any, node: Any) -> Any:
    return _RUNNERS.get(node.resource_type, ModelRunner)(config, adapter, node, 1, 1)


def batch_runner(
    config: Any, adapter: Any, node: Any, batch: tuple[datetime, datetime], *, exists: bool
) -> BatchRunner:
    """Return a runner for one batch. `exists` says whether the model's table is there already."""
    return BatchRunner(config, adapter, node, 1, 1, 0, {0: batch}, exists, exists)


def set_batch(node: Any, start: datetime, end: datetime, in_config: object = None) -> None:
    """Make a microbatch model compile as its batch of these bounds. Its config may be given another value for both."""
    node.batch = BatchContext(f"{start:%Y%m%d}", start, end)
    node.config["__dbt_internal_microbatch_event_time_start"] = start if in_config is None else in_config
    node.config["__dbt_internal_microbatch_event_time_end"] = end if in_config is None else in_config


def replace_compile_node(replacement: Callable[..., Any]) -> None:
    """Make dbt compile every node with `replacement`, for the rest of the process."""
    Compiler.compile_node = replacement  # type: ignore[method-assign]
