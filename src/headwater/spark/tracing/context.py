"""What a job's plans can refer to: its inputs, views, functions and day."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from headwater._compat.pyspark.protocol import AGGREGATING_UDFS, Message
from headwater.lineage.tracing.functions import UserFunction
from headwater.lineage.tracing.inputs import Inputs
from headwater.lineage.tracing.relations import Relation, TracedColumn
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.sql_context import SqlContext
from headwater.lineage.tracing.values import TracedValue, constant, merge, string
from headwater.spark.tracing.udf_logic import udf_logic

DATE = re.compile(r"\d{4}-\d\d-\d\d")
WORD = re.compile(r"[^\W_]+")
EPOCH = date(1970, 1, 1)
_WINDOW = re.compile(r"\bover\b", re.IGNORECASE)


@dataclass(frozen=True)
class TracedJob:
    """What the tracer knows about a job besides its plans."""

    schemas: Mapping[str, Mapping[str, str]]  # DuckDB's type for each column of each input
    paths: Mapping[tuple[str, ...], str]  # the input that each list of files holds
    packages: Collection[str] = ()  # the project's own
    day: date | None = None  # if the job is given it
    code: str = ""  # a digest
    daily: Mapping[str, int] = field(default_factory=dict)  # how many earlier days each daily input holds
    text: str | None = None  # its source code


@dataclass
class PlanContext:
    """The state of one job's trace: its views, functions and the plans traced so far."""

    job: TracedJob
    inputs: Inputs
    # Traces a subquery within an outer scope. It is passed in to avoid an import cycle.
    plan: Callable[["PlanContext", Message, NameScope | None], Relation]
    views: dict[str, Relation] = field(default_factory=dict)
    # By view, the next plan id at the time when it was last replaced.
    replaced_at: dict[str, int] = field(default_factory=dict)
    checkpoints: dict[str, Relation] = field(default_factory=dict)
    functions: dict[str, UserFunction] = field(default_factory=dict)
    references: dict[int, Message] = field(default_factory=dict)
    traced: dict[int, Relation] = field(default_factory=dict)
    observed: list[TracedValue] = field(default_factory=list)  # metrics that reach the driver beside the rows
    plan_id: int = 0  # of the step at hand
    has_seen_rows: bool = False  # whether the job has fetched rows, so that any literal may be a row's value
    # Noted while a step is traced:
    consulted: list[Relation] = field(default_factory=list)  # its views and subqueries
    windows: int = 0

    @cached_property
    def input_names(self) -> dict[tuple[str, str], str]:
        """How each column of each input is shown: with its table, if another has its name."""
        schemas = self.job.schemas
        uses = Counter(name for names in schemas.values() for name in names)
        return {(t, name): f"{t}.{name}" if uses[name] > 1 else name for t in schemas for name in schemas[t]}

    @cached_property
    def public_words(self) -> set[str]:
        """The words of the job's code, and of its inputs' names and columns, in lower case."""
        names = (name for table, columns in self.job.schemas.items() for name in (table, *columns))
        return set(WORD.findall(" ".join([self.job.text or "", *names]).lower()))

    @property
    def everything(self) -> TracedValue:
        return self.inputs.everything

    def view(self, name: str) -> Relation | None:
        """Return a temporary view, or None if it is unknown, and record that the current step read it."""
        # A plan made before its view was replaced may mean either one.
        found = None if self.plan_id < self.replaced_at.get(name, 0) else self.views.get(name)
        self.consulted += [found] if found else []
        return found

    def subquery(self, plan_id: int, outer: NameScope) -> Relation:
        found = self.plan(self, self.references[plan_id], outer)
        self.consulted.append(found)
        return found

    def udf(self, node: Message) -> UserFunction:
        if not node.HasField("python_udf"):
            return UserFunction(TracedValue(logic=None), node.java_udf.aggregate)
        udf = node.python_udf
        body = TracedValue(logic=udf_logic(udf.command, self.job.packages))
        return UserFunction(merge(str(udf.eval_type), [body]), udf.eval_type in AGGREGATING_UDFS)

    def literal(self, node: Message) -> TracedValue:
        """Trace a literal, so that its logic digest is the same on every day."""
        kind = node.WhichOneof("literal_type")
        if kind == "string":
            return string(self._undated(node.string))
        if kind == "integer":
            return constant("number", node.integer)
        if self.job.day and kind in ("date", "timestamp", "timestamp_ntz"):
            is_the_day = kind == "date" and node.date == (self.job.day - EPOCH).days
            return constant("the day" if is_the_day else self.job.code)
        return constant(node.SerializeToString(deterministic=True))

    def query(self, sql: str, parameters: Mapping[str, TracedValue]) -> Relation:
        from headwater.lineage.tracing.sql_queries import trace_query

        return trace_query(self._sql(parameters), self._undated(sql))

    def expression(self, sql: str, scope: NameScope) -> list[TracedColumn]:
        from headwater.lineage.tracing.sql_queries import trace_expression

        self.windows += bool(_WINDOW.search(sql))
        return trace_expression(self._sql({}), self._undated(sql), scope)

    def _sql(self, parameters: Mapping[str, TracedValue]) -> SqlContext:
        from headwater.lineage.tracing.sql_queries import query

        return SqlContext("spark", self.everything, self.view, query, self.functions, parameters)

    def _undated(self, text: str) -> str:
        """Return text with its dates replaced, so that its logic digest is the same on every day.

        A date other than the day may be computed from it, so it is replaced by the digest of all the job's
        code.
        """
        if not self.job.day:
            return text
        return DATE.sub(lambda found: "the_day" if found[0] == str(self.job.day) else self.job.code, text)
