"""Notes the plans that a job sends to Spark. All of lineage's use of PySpark's internals is here.

The plans are those that the client builds anyway, so tracing costs no request of its own.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, cast

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect.plan import LogicalPlan

Message = Any  # of Spark Connect's protocol


@dataclass(frozen=True)
class RecordedRequest:
    kind: str  # "command", "fetch" or "config"
    message: Message
    next_plan_id: int  # plans with lower ids were made before it
    checkpoint_id: str | None = None


def plan_of(frame: DataFrame) -> Message:
    """The plan that running the frame would send."""
    return cast(Any, frame)._plan.plan(cast(Any, frame.sparkSession).client)


@contextmanager
def recording(spark: SparkSession) -> Iterator[list[RecordedRequest]]:
    client = cast(Any, spark).client
    requests: list[RecordedRequest] = []

    def noting(kind: str, send: Callable[..., Any]) -> Callable[..., Any]:
        def noted(message: Message, *arguments: Any, **options: Any) -> Any:
            # Noted beforehand, because a job may catch a failure and act on it.
            place = len(requests)
            requests.append(RecordedRequest(kind, message, LogicalPlan._nextPlanId))
            answer = send(message, *arguments, **options)
            if kind == "command" and message.HasField("checkpoint_command"):
                stored = answer[1]["checkpoint_command_result"]._plan._relation_id
                requests[place] = RecordedRequest(kind, message, LogicalPlan._nextPlanId, stored)
            return answer

        return noted

    kinds = {"execute_command": "command", "config": "config"}
    kinds |= dict.fromkeys(("to_table", "to_pandas", "to_table_as_iterator"), "fetch")
    with ExitStack() as stack:
        for method, kind in kinds.items():
            stack.enter_context(replaced(client, method, noting(kind, getattr(client, method))))
        yield requests


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Give an object, a class or a module another attribute for a while."""
    own = vars(owner).get(name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        delattr(owner, name) if own is None else setattr(owner, name, own)
