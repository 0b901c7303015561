"""Works out a Spark job's column lineage, and whether it keeps days apart, from the requests that it sent."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from headwater._compat.pyspark.protocol import Message
from headwater._compat.pyspark.recording import RecordedRequest
from headwater.lineage.columns import ColumnLineage, opaque
from headwater.lineage.tracing import days
from headwater.lineage.tracing.inputs import Inputs, final_rows
from headwater.lineage.tracing.reach import CROSSES, Independence, IndependenceVerdict, days_read
from headwater.lineage.tracing.relations import Relation, unknown
from headwater.lineage.tracing.values import TracedValue, constant, merge, obscure
from headwater.spark.tracing.context import PlanContext, TracedJob
from headwater.spark.tracing.id_trails import UNTRACED, trail_of
from headwater.spark.tracing.provenance import with_provenance
from headwater.spark.tracing.steps import trace_plan

_QUERY = re.compile(r"(\s|--.*\n|/\*[\s\S]*?\*/|\()*(select|with|from|values|table)\b", re.IGNORECASE)
_VIEW = re.compile(r"\s*create\s+(?:or\s+replace\s+)?temp(?:orary)?\s+view\s+(\w+)\s+as\b", re.IGNORECASE)
_GIVES_NO_VALUES = ("show_string", "html_string", "catalog")


def job_lineage(job: TracedJob, requests: Sequence[RecordedRequest], outputs: Sequence[str]) -> ColumnLineage:
    """Return a job's column lineage. The last write among the requests must be that of its result."""
    try:
        return _Replay(job).lineage(requests, outputs)
    except Exception:  # a job that ran must not fail for want of lineage
        return replace(opaque(job.schemas, outputs), ids_lost=dict.fromkeys(job.schemas, UNTRACED))


def job_verdict(job: TracedJob, requests: Sequence[RecordedRequest], result: Message) -> IndependenceVerdict:
    """Return whether a job keeps days apart. `result` is the plan that it returned after these requests."""
    try:
        return _Replay(job).verdict(requests, result)
    except Exception:  # whatever stops the trace, nothing is proved
        return IndependenceVerdict(Independence.OPAQUE)


class _Replay:
    """Replays a job's requests to trace its views, functions and fetched rows, and then traces its result."""

    def __init__(self, job: TracedJob) -> None:
        self._inputs = Inputs(job.schemas, job.daily)
        self._context = PlanContext(job, self._inputs, trace_plan)
        # What reached the driver can come back as a literal, as local data, or as a choice of plan.
        self._fetched: list[TracedValue] = []
        self._settings: list[TracedValue] = []
        self._views_in_sql: list[str] = []
        self._fetched_tables: set[str] = set()

    def lineage(self, requests: Sequence[RecordedRequest], outputs: Sequence[str]) -> ColumnLineage:
        *_, write = (r for r in requests if r.kind == "command" and r.message.HasField("write_operation"))
        self._follow(takewhile(lambda request: request is not write, requests))
        result = trace_plan(self._context, write.message.write_operation.input)
        rows = merge("job", [final_rows(result), *self._settings])
        values = self._inputs.match(result, outputs)
        lineage = self._inputs.lineage(values, rows, self._fetched)
        trail = trail_of(self._context, result).losing(
            self._fetched_tables, "the job fetches it to the driver"
        )
        return with_provenance(lineage, values, trail, self._context.input_names.values())

    def verdict(self, requests: Sequence[RecordedRequest], result: Message) -> IndependenceVerdict:
        self._follow(requests)
        job, unseen = self._context.job, merge("", self._fetched).reach
        # The day's date, and anything fetched from a daily table, can decide the rows of every day.
        if job.day or days_read(unseen):
            unseen |= CROSSES
        return days.verdict(trace_plan(self._context, result), job.daily, unseen)

    def _follow(self, requests: Iterable[RecordedRequest]) -> None:
        for request in requests:
            if request.kind == "command":
                self._command(request)
            elif request.kind == "fetch":
                self._fetch(request.message)
            else:
                self._settings += [constant(pair.key, pair.value) for pair in request.message.set.pairs]
            self._context.has_seen_rows = bool(self._fetched)

    def _command(self, request: RecordedRequest) -> None:
        context, kind = self._context, request.message.WhichOneof("command_type")
        command = getattr(request.message, kind)
        if kind == "create_dataframe_view":
            name = f"global_temp.{command.name}" if command.is_global else command.name
            self._define(name, trace_plan(context, command.input), request)
        elif kind == "register_function":
            context.functions[command.function_name.lower()] = context.udf(command)
        elif kind == "checkpoint_command" and request.checkpoint_id:
            context.checkpoints[request.checkpoint_id] = trace_plan(context, command.relation)
        elif kind == "sql_command":
            self._statement(command.input, request)
        elif kind != "register_table_function":
            self._fetched.append(context.everything)

    def _statement(self, plan: Message, request: RecordedRequest) -> None:
        is_wrapped = plan.HasField("with_relations")
        text = (plan.with_relations.root if is_wrapped else plan).sql.query
        if (view := _VIEW.match(text)) and not is_wrapped:
            self._context.plan_id = request.next_plan_id
            relation = self._context.query(text[view.end() :], {})
            self._define(view[1], replace(relation, trail=None), request)
            self._views_in_sql.append(view[1].lower())
        elif not _QUERY.match(text):
            self._fetched.append(self._context.everything)

    def _define(self, name: str, relation: Relation, request: RecordedRequest) -> None:
        if name.lower() in self._context.views:
            self._context.replaced_at[name.lower()] = request.next_plan_id
            # Spark reads their text again, and may now find other tables in it.
            while self._views_in_sql:
                self._context.views[self._views_in_sql.pop()] = unknown(self._context.everything)
        self._context.views[name.lower()] = relation

    def _fetch(self, plan: Message) -> None:
        if not plan.HasField("root"):  # it was compressed
            self._fetched.append(self._context.everything)
        elif plan.root.WhichOneof("rel_type") not in _GIVES_NO_VALUES:
            self._context.observed.clear()
            relation = trace_plan(self._context, plan.root)
            self._fetched_tables |= trail_of(self._context, relation).tables
            value = obscure([relation.whole(), *self._context.observed])
            # A bare count uses no column, and would leave no sign of its table.
            linked = {link.table for link in value.links()}
            counted = [table for table in relation.scans if table and table not in linked]
            self._fetched.append(obscure([value, self._inputs.opaque(counted)]))
