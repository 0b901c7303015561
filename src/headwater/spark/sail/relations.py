"""Translates the steps of a plan. A step is listed if `Translation` has a method for it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from pyspark.sql.connect import proto

from headwater._compat.pyspark.protocol import Message
from headwater.project.row_ids import ROW_ID
from headwater.spark.sail import combining, types
from headwater.spark.sail.expressions import ExpressionTranslator
from headwater.spark.sail.frames import Frame, TypedColumn, expression, named, relation, renamed
from headwater.spark.sail.operations import Operations
from headwater.spark.sail.sources import columns_of
from headwater.spark.sail.values import NULL, NeedsSpark, TypedValue, ValueKind, literal

# These only say how to run a plan, so they are left out.
_ADVICE = ("hint", "repartition", "repartition_by_expression")
_JOIN_HINTS = ("broadcast", "broadcastjoin", "mapjoin", "merge", "shuffle_hash")
_NULL_TEST = re.compile(r"is(not)?null\(|<=>")  # Spark may put these off until after later filters
STEPS = (
    *("read", "local_relation", "range", "project", "with_columns", "drop", "to_df", "with_columns_renamed"),
    *("subquery_alias", "filter", "fill_na", "drop_na", "aggregate", "deduplicate", "sort", "limit"),
    *("join", "set_op"),
    *_ADVICE,
)


class Translation:
    """One plan's translation. It raises NeedsSpark at the first thing that is not listed."""

    def __init__(self, inputs: Sequence[tuple[str, ...]], places: Mapping[int, str], timezone: str) -> None:
        """`inputs` has the paths of each frame that the job was given, and `places` the line of each plan id."""
        self._inputs, self._places = inputs, places
        self.operations, self.steps = Operations(timezone), set[str]()
        self._ids, self._seen = count(), set[str]()
        self._has_unique_keys = False
        self._deduplicated = set[int]()  # the plan ids of frames from which Sail chose rows freely

    def result(self, plan: Message) -> Frame:
        """Translate a plan whose rows are written or fetched, so that its columns have their own names."""
        frame = self.frame(plan)
        names = [replace(column, id=f"r{n}") for n, column in enumerate(frame.columns)]
        shown = frame.projected(
            names, {new.id: old.id for new, old in zip(names, frame.columns, strict=True)}
        )
        return replace(
            shown, plan=renamed(shown.plan, [column.name for column in names]) if names else shown.plan
        )

    def frame(self, plan: Message) -> Frame:
        step = plan.WhichOneof("rel_type")
        with self.operations.at(self._places.get(plan.common.plan_id, self.operations.place)):
            if step not in STEPS:
                raise NeedsSpark("spark.sql" if step == "sql" else f"the step {step}")
            self.steps.add(step)
            translate: Callable[[Message], Frame] = (
                self._advice if step in _ADVICE else getattr(self, f"_{step}")
            )
            frame = translate(getattr(plan, step))
        self._seen.update(column.name.lower() for column in frame.columns)
        return replace(frame, earlier={**frame.earlier, plan.common.plan_id: [frame.columns]})

    def new(self, name: str, kind: str) -> TypedColumn:
        return TypedColumn(f"c{next(self._ids)}", name, kind)

    def over(self, frame: Frame) -> ExpressionTranslator:
        return ExpressionTranslator(self.operations, frame, self._seen)

    def computed(self, frame: Frame, items: Sequence[tuple[TypedValue, TypedColumn | None]]) -> Frame:
        """Select values. One that comes with a column passes that column on."""
        kinds = [value.kind for value, _ in items if value.kind is not ValueKind.ROW]
        if ValueKind.AGGREGATE in kinds:
            return self._grouped(frame, [], [value for value, _ in items])
        if ValueKind.GENERATOR in kinds and len(kinds) > 1:
            raise NeedsSpark("explode beside a window or another explode")
        columns = [passed or self._column_for(value) for value, passed in items]
        sql = {
            column.id: value.sql for column, (value, passed) in zip(columns, items, strict=True) if not passed
        }
        tests_nulls = any(value.type == "boolean" and _NULL_TEST.search(value.sql) for value, _ in items)
        windows = [c for c, (value, _) in zip(columns, items, strict=True) if value.kind is ValueKind.WINDOW]
        return replace(
            _not_unique(frame.projected(columns, sql), windows),
            is_one_row=frame.is_one_row and ValueKind.GENERATOR not in kinds,
            filters_in_order=frame.filters_in_order and not kinds and not tests_nulls,
        )

    def _column_for(self, value: TypedValue) -> TypedColumn:
        if value.name is None:
            raise NeedsSpark("a computed column with no alias")
        if value.unordered or types.VOID in value.type:
            raise NeedsSpark(
                f"{value.name}, a list in no fixed order"
                if value.unordered
                else f"{value.name}, which has no type"
            )
        return self.new(value.name, value.type)

    def _source(self, step: str, node: Message) -> Frame:
        columns = tuple(self.new(name, kind) for name, kind in columns_of(step, node, self._inputs))
        plan = renamed(proto.Relation(**{step: node}), [column.id for column in columns])
        return Frame(plan, columns, filters_in_order=True)

    def _read(self, node: Message) -> Frame:
        return self._source("read", node)

    def _local_relation(self, node: Message) -> Frame:
        return self._source("local_relation", node)

    def _range(self, node: Message) -> Frame:
        return self._source("range", node)

    def _advice(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        if (
            getattr(node, "name", _JOIN_HINTS[0]).lower() not in _JOIN_HINTS
            or getattr(node, "num_partitions", 0) < 0
        ):
            raise NeedsSpark("this hint")
        for key in getattr(node, "partition_exprs", ()):
            self.over(frame).key(key)
        return frame

    def _project(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        return self.computed(frame, [item for e in node.expressions for item in self.over(frame).selected(e)])

    def _with_columns(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        added = list(map(self.over(frame).aliased, node.aliases))
        by_name = {str(value.name).lower(): value for value in added}
        if len(by_name) < len(added) or any(value.kind is ValueKind.AGGREGATE for value in added):
            raise NeedsSpark("these added columns")
        had = {column.name.lower() for column in frame.columns}
        items = [
            (by_name[column.name.lower()], None) if column.name.lower() in by_name else (column.value, column)
            for column in frame.columns
        ]
        return self.computed(frame, [*items, *((v, None) for name, v in by_name.items() if name not in had)])

    def _drop(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        if not all(column.unresolved_attribute.HasField("plan_id") for column in node.columns):
            raise NeedsSpark("dropping by an expression")
        ids = {self.over(frame).column(column.unresolved_attribute).id for column in node.columns}
        kept = [c for c in frame.columns if c.id not in ids and not any(map(c.is_named, node.column_names))]
        return frame.projected(kept)

    def _to_df(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        if len(node.column_names) != len(frame.columns):
            raise NeedsSpark("toDF with another number of names")
        pairs = zip(frame.columns, node.column_names, strict=True)
        return self.computed(frame, [(replace(column.value, name=name), None) for column, name in pairs])

    def _with_columns_renamed(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        items: list[tuple[TypedValue, TypedColumn | None]] = [
            (column.value, column) for column in frame.columns
        ]
        for rename in node.renames:  # one after the other, as Spark does
            items = [
                (replace(value, name=rename.new_col_name), None)
                if str(value.name).lower() == rename.col_name.lower()
                else (value, column)
                for value, column in items
            ]
        return self.computed(frame, items)

    def _subquery_alias(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        self._seen.add(node.alias.lower())
        return replace(frame, columns=tuple(replace(c, qualifier=node.alias.lower()) for c in frame.columns))

    def _filter(self, node: Message) -> Frame:
        """Translate a filter so that it shields later ones from the rows that it drops, where Spark's would.

        Sail would otherwise test all the conditions at once.
        """
        frame = self.frame(node.input)
        condition = self.over(frame).condition(node.condition)
        kept = frame.filtered(condition)
        if frame.filters_in_order and not _NULL_TEST.search(condition):
            return kept.opaque(kept.columns)
        return replace(kept, filters_in_order=False)

    def _fill_na(self, node: Message) -> Frame:
        """Translate fillna. A single value fills the columns of its own kind, and leaves the others alone."""
        frame, values = self.frame(node.input), [literal(value) for value in node.values]
        chosen = [self.over(frame).named_column(name) for name in node.cols] or frame.columns
        fills = {}
        for column, value in zip(chosen, values * len(chosen) if len(values) == 1 else values, strict=True):
            if column.type == value.type or all(map(types.is_number, (column.type, value.type))):
                filled = [self._nan_as_null(column), self.operations.cast(value, column.type)]
                fills[column.id] = replace(self.operations.call("coalesce", filled), name=None)
            elif len(values) > 1 or types.family(column.type) in ("float", "smallint", "tinyint"):
                raise NeedsSpark(f"filling a column of type {column.type} with a value of type {value.type}")
        items = [
            (replace(fills[c.id], name=c.name), None) if c.id in fills else (c.value, c)
            for c in frame.columns
        ]
        return self.computed(frame, items)

    def _drop_na(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        chosen = [self.over(frame).named_column(name) for name in node.cols] or frame.columns
        present = (self.operations.call("isnotnull", [self._nan_as_null(column)]).sql for column in chosen)
        needed = node.min_non_nulls if node.HasField("min_non_nulls") else len(chosen)
        return frame.filtered(f"{' + '.join(f'cast({test} as int)' for test in present)} >= {needed}")

    def _nan_as_null(self, column: TypedColumn) -> TypedValue:
        if column.type != "double":
            return column.value
        return self.operations.call("if", [self.operations.call("isnan", [column.value]), NULL, column.value])

    def _aggregate(self, node: Message) -> Frame:
        if node.group_type != proto.Aggregate.GROUP_TYPE_GROUPBY:
            raise NeedsSpark(
                proto.Aggregate.GroupType.Name(node.group_type).removeprefix("GROUP_TYPE_").lower()
            )
        frame = self.frame(node.input)
        keys = [item for key in node.grouping_expressions for item in self.over(frame).selected(key)]
        if any(value.kind is not ValueKind.ROW or not value.columns for value, _ in keys):
            raise NeedsSpark("grouping by a constant or an aggregate")
        return self._grouped(frame, keys, [self.over(frame).value(e) for e in node.aggregate_expressions])

    def _grouped(
        self,
        frame: Frame,
        keys: Sequence[tuple[TypedValue, TypedColumn | None]],
        values: Sequence[TypedValue],
    ) -> Frame:
        if self._has_unique_keys and len(keys) > 1:
            self.operations.note_correction("a group of rows that were grouped before")
        self._has_unique_keys |= bool(keys)
        forms = [self.operations.key(value) for value, _ in keys]
        columns = [
            passed if passed and form.sql == value.sql else self._column_for(value)
            for form, (value, passed) in zip(forms, keys, strict=True)
        ]
        computed = {c.id: form.sql for c, form in zip(columns, forms, strict=True) if form.sql != c.id}
        keyed = frame.projected([*frame.columns, *columns], computed) if computed else frame
        ids = dict.fromkeys(column.id for column in columns)
        if any(value.kind is not ValueKind.AGGREGATE or not value.columns <= ids.keys() for value in values):
            raise NeedsSpark("a column that is neither grouped by nor aggregated")
        totals = [self._column_for(value) for value in values]
        plan = relation(
            "aggregate",
            input=keyed.plan,
            group_type=proto.Aggregate.GROUP_TYPE_GROUPBY,
            grouping_expressions=map(expression, ids),
            aggregate_expressions=[
                named(value.sql, total.id) for value, total in zip(values, totals, strict=True)
            ],
        )
        if not keys:  # Sail would move a filter that is always false before it, and still give its one row
            plan = relation("limit", input=plan, limit=1)
        return _not_unique(Frame(plan, (*columns, *totals), frame.earlier, is_one_row=not keys), columns)

    def _deduplicate(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        keys = [
            c for c in frame.columns if node.all_columns_as_keys or any(map(c.is_named, node.column_names))
        ]
        if (
            node.within_watermark
            or not keys
            or not all(any(c.is_named(n) for c in keys) for n in node.column_names)
        ):
            raise NeedsSpark("dropDuplicates by these columns")
        if len(keys) == len(frame.columns):
            return self._grouped(frame, [(column.value, column) for column in keys], [])
        if frame.is_sorted or frame.is_stacked:  # Spark keeps the first row that it meets
            raise NeedsSpark("dropDuplicates after orderBy or union")
        if any(self.operations.key(column.value).sql != column.id for column in keys):
            raise NeedsSpark("dropDuplicates by a double")
        frame, ids = replace(frame, filters_in_order=False), dict.fromkeys(column.id for column in keys)
        if any(column.is_named(ROW_ID) for column in frame.columns):
            return self._first_of_each(frame, list(ids))
        if node.input.common.plan_id in self._deduplicated:  # each use could keep other rows
            raise NeedsSpark("using the result of dropDuplicates twice")
        self._deduplicated.add(node.input.common.plan_id)
        plan = relation("deduplicate", input=frame.plan, column_names=ids)
        return _not_unique(replace(frame, plan=plan), keys)

    def _first_of_each(self, frame: Frame, keys: Sequence[str]) -> Frame:
        """Keep the earliest record of each key, however Sail splits the rows among its threads."""
        number, order = self.new("number", "int"), self.over(frame).tie_breakers()
        sql = f"row_number() over (partition by {', '.join(keys)} order by {', '.join(order)})"
        numbered = frame.projected([*frame.columns, number], {number.id: sql})
        return numbered.filtered(f"{number.id} = 1").projected(frame.columns)

    def _sort(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        if not node.is_global:
            raise NeedsSpark("sortWithinPartitions")
        order = [
            proto.Expression.SortOrder(
                child=expression(self.over(frame).key(o.child)),
                direction=o.direction,
                null_ordering=o.null_ordering,
            )
            for o in node.order
        ]
        plan = relation("sort", input=frame.plan, order=order, is_global=True)
        return replace(frame, plan=plan, is_sorted=True)

    def _limit(self, node: Message) -> Frame:
        frame = self.frame(node.input)
        if node.limit < 0 or not (frame.plan.HasField("sort") or frame.is_one_row or not frame.columns):
            raise NeedsSpark("limit or first, other than straight after orderBy")
        plan = relation("limit", input=frame.plan, limit=node.limit)
        if frame.plan.HasField("sort"):
            self.operations.note_correction("orderBy with a limit")
            for key in self.over(frame).tie_breakers():
                plan.limit.input.sort.order.add(
                    child=expression(key), direction=proto.Expression.SortOrder.SORT_DIRECTION_ASCENDING
                )
        return replace(frame, plan=plan)

    def _join(self, node: Message) -> Frame:
        left, right = self.frame(node.left), self.frame(node.right)
        if node.using_columns:  # `alias.*` would bring back the key that the join leaves out
            self._seen.update(f"*{column.qualifier}" for column in (*left.columns, *right.columns))
        return combining.join(self, node, left, right)

    def _set_op(self, node: Message) -> Frame:
        if node.set_op_type != proto.SetOperation.SET_OP_TYPE_UNION or not node.is_all:
            raise NeedsSpark("intersect or except")
        return combining.union(self, node, self.frame(node.left_input), self.frame(node.right_input))


def _not_unique(frame: Frame, keys: Sequence[TypedColumn]) -> Frame:
    """Hide from Sail that a step made these columns unique.

    It would take them to stay so after a join or an explode, and drop the other keys of a later group or sort.
    """
    return frame.opaque(keys)
