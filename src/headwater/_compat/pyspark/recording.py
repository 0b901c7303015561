"""Records the requests that a session sends to Spark.

The plans are those that the client builds anyway, so tracing costs no request of its own.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, cast

from pyspark.sql import SparkSession
from pyspark.sql.connect.plan import LogicalPlan

from headwater._compat.pyspark.patching import replaced
from headwater._compat.pyspark.protocol import Message


@dataclass(frozen=True)
class RecordedRequest:
    """A request that a session sent, or tried to send."""

    kind: str  # "command", "fetch" or "config"
    message: Message
    next_plan_id: int  # plans with lower ids were made before it
    checkpoint_id: str | None = None


@contextmanager
def recording(spark: SparkSession) -> Iterator[list[RecordedRequest]]:
    """Yield a list to which each request that the session sends within the block is added."""
    client = cast(Any, spark).client
    requests: list[RecordedRequest] = []

    def noting(kind: str, send: Callable[..., Any]) -> Callable[..., Any]:
        def noted(message: Message, *arguments: Any, **options: Any) -> Any:
            # Recorded first, because a job may catch a failure and act on it.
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
