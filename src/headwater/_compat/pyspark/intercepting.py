"""Intercepts a session's requests before they are sent, and ties its plans to the lines that made them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any, cast

from pyspark.sql import SparkSession
from pyspark.sql.connect import expressions, proto
from pyspark.sql.connect.plan import LogicalPlan

from headwater._compat.pyspark.patching import replaced
from headwater._compat.pyspark.protocol import Message

# Takes the client's method that sends a request, and returns the one to use in its place.
Wrapper = Callable[[Callable[..., Any]], Callable[..., Any]]


@contextmanager
def intercepting(
    spark: SparkSession, *, analyze: Wrapper, execute: Wrapper, fetch: Wrapper, configure: Wrapper
) -> Iterator[None]:
    """Within the block, send each kind of request through its wrapper. Plans reach it uncompressed."""
    client = cast(Any, spark).client
    wrappers = {
        "_analyze": analyze,
        "_execute": execute,
        "_execute_and_fetch_as_iterator": fetch,
        "config": configure,
    }
    with ExitStack() as patches:
        for method, wrap in wrappers.items():
            patches.enter_context(replaced(client, method, wrap(getattr(client, method))))
        patches.enter_context(replaced(client, "_try_compress_and_set_plan", _set_plan))
        yield


@contextmanager
def noting_call_sites(call_site: Callable[[], str], by_plan_id: dict[int, str]) -> Iterator[None]:
    """Within the block, note `call_site()` in each new expression, and in `by_plan_id` for each new plan."""
    fresh_plan_id = LogicalPlan._fresh_plan_id

    def noted_plan_id() -> int:
        plan_id = fresh_plan_id()
        by_plan_id[plan_id] = call_site()
        return plan_id

    with (
        replaced(LogicalPlan, "_fresh_plan_id", staticmethod(noted_plan_id)),
        replaced(expressions, "current_origin", lambda: SimpleNamespace(fragment="", call_site=call_site())),
    ):
        yield


def _set_plan(plan: Message, message: Message, op_type: int) -> None:
    (plan.root if isinstance(message, proto.Relation) else plan.command).CopyFrom(message)
