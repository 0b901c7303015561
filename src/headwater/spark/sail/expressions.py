"""Translates the expressions of a plan, over the columns of one frame."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from pyspark.errors import AnalysisException
from pyspark.sql.connect import proto

from headwater._compat.pyspark.protocol import Message, type_name
from headwater.project.row_ids import ROW_ID
from headwater.spark.sail import types
from headwater.spark.sail.frames import Frame, TypedColumn
from headwater.spark.sail.operations import Operations, listing
from headwater.spark.sail.values import NULL, NeedsSpark, TypedValue, ValueKind, literal

_PART = r"`(?:[^`]|``)+`|[^.`]+"
_IDENTIFIER = re.compile(rf"(?:({_PART})\.)?({_PART})")
_TYPE_NAMES = {"integer": "int", "long": "bigint", "decimal": "decimal(10,0)"}
# Spark gives these a meaning where no column has the name.
_BUILT_IN = re.compile(r"current_\w+|session_user|user|grouping__id|_metadata", re.IGNORECASE)
_NAMED_AFTER_THEIR_COLUMN = ("sum", "avg", "min", "max", "count")
_BY_POSITION = ("row_number", "lag", "lead")  # these tell apart rows that tie
_Sort = proto.Expression.SortOrder
_Frame = proto.Expression.Window.WindowFrame


class ExpressionTranslator:
    """Translates expressions over one frame into typed SQL for Sail."""

    def __init__(self, operations: Operations, frame: Frame, seen: set[str]) -> None:
        """`seen` has every name that the plan has given to a column or a frame, in lower case."""
        self._operations, self._frame, self._seen = operations, frame, seen

    def selected(self, node: Message) -> list[tuple[TypedValue, TypedColumn | None]]:
        """Translate an item of a select. Each value comes with its column, if it merely passes one on."""
        node = self._parsed(node)
        if node.HasField("unresolved_star"):
            return [(column.value, column) for column in self._starred(node.unresolved_star)]
        if node.HasField("unresolved_attribute"):
            column = self.column(node.unresolved_attribute)
            return [(column.value, column)]
        if node.HasField("alias") and node.alias.expr.HasField("unresolved_star"):
            raise NeedsSpark("an alias of *")
        return [(self.value(node), None)]

    def value(self, node: Message, window: str = "") -> TypedValue:
        node = self._parsed(node)
        with self._operations.at(node.common.origin.python_origin.call_site or self._operations.place):
            return self._value(node, window)

    def aliased(self, alias: Message) -> TypedValue:
        if len(alias.name) != 1:
            raise NeedsSpark("several aliases for one expression")
        value = replace(self.value(alias.expr), name=alias.name[0])
        self._seen.add(alias.name[0].lower())
        return value

    def of_a_row(self, node: Message) -> TypedValue:
        """Translate an expression that must have no aggregate, window or generator."""
        value = self.value(node)
        if value.kind is not ValueKind.ROW:
            raise NeedsSpark(f"a {value.kind} function in this place")
        return value

    def condition(self, node: Message) -> str:
        value = self.of_a_row(node)
        if value.type != "boolean":
            raise NeedsSpark(f"a condition of type {value.type}")
        return value.sql

    def key(self, node: Message) -> str:
        """Return the SQL of a key to partition or sort by."""
        value = self.of_a_row(node)
        if not value.columns:  # Spark takes a number for a position
            raise NeedsSpark("a constant as a key")
        return self._operations.key(value).sql

    def tie_breakers(self) -> list[str]:
        """Return keys that settle the order of tied rows, which Sail would otherwise choose anew for each query.

        The row id comes first, since Spark keeps the rows of one file in their order.
        """
        columns = sorted(self._frame.columns, key=lambda column: not column.is_named(ROW_ID))
        orderable = (column for column in columns if types.family(column.type) in listing().orderable)
        return list(dict.fromkeys(self._operations.key(column.value).sql for column in orderable))

    def column(self, attribute: Message) -> TypedColumn:
        """Resolve a column's name as Spark would."""
        text = attribute.unparsed_identifier
        if not (parts := _IDENTIFIER.fullmatch(text)):
            raise NeedsSpark(f"the column name {text!r}")
        qualifier, name = (
            part and part.removeprefix("`").removesuffix("`").replace("``", "`") for part in parts.groups()
        )
        is_bound = attribute.HasField("plan_id")
        visible = {column.id for column in self._frame.columns}
        pool = self._frame.earlier.get(attribute.plan_id, ()) if is_bound else [self._frame.columns]
        named = [
            column
            for columns in pool
            for column in columns
            if column.is_named(name) and (not qualifier or column.qualifier == qualifier.lower())
        ]
        found = {column.id: column for column in named if column.id in visible}
        if len(found) == 1 and len({column.id for column in named}) == 1:
            return replace(*found.values(), name=name)
        if len(found) > 1 and not is_bound:
            raise AnalysisException(f"[AMBIGUOUS_REFERENCE] {text} could be any of {len(found)} columns.")
        if named or is_bound or (qualifier or name).lower() in self._seen or _BUILT_IN.fullmatch(name):
            raise NeedsSpark(f"{text}, which is not one column of the frame at that step")
        close = get_close_matches(name, [column.name for column in self._frame.columns], n=1)
        hint = f" Did you mean `{close[0]}`?" if close else ""
        raise AnalysisException(f"[UNRESOLVED_COLUMN] There is no column `{text.strip('`')}`.{hint}")

    def named_column(self, name: str) -> TypedColumn:
        return self.column(proto.Expression.UnresolvedAttribute(unparsed_identifier=name))

    def _starred(self, star: Message) -> Sequence[TypedColumn]:
        if star.HasField("plan_id"):
            found = self._frame.earlier.get(star.plan_id, ())
            if len(found) == 1 and {c.id for c in found[0]} <= {c.id for c in self._frame.columns}:
                return found[0]
        elif not star.unparsed_target:
            return self._frame.columns
        elif f"*{star.unparsed_target[:-2].lower()}" not in self._seen:
            qualifier = star.unparsed_target[:-2].lower()
            if qualified := [column for column in self._frame.columns if column.qualifier == qualifier]:
                return qualified
        raise NeedsSpark(f"the columns {star.unparsed_target or '*'} of an earlier frame")

    def _parsed(self, node: Message) -> Message:
        if not node.HasField("expression_string"):
            return node
        from headwater.spark.sail.sql_text import parse_expression

        try:
            parsed = parse_expression(node.expression_string.expression)
        except NeedsSpark as refusal:
            refusal.place = node.common.origin.python_origin.call_site
            raise
        parsed.common.CopyFrom(node.common)
        return parsed

    def _value(self, node: Message, window: str) -> TypedValue:
        kind = node.WhichOneof("expr_type")
        if window and kind != "unresolved_function":
            raise NeedsSpark("a window over something other than a function")
        match kind:
            case "literal":
                return literal(node.literal)
            case "unresolved_attribute":
                return self.column(node.unresolved_attribute).value
            case "alias":
                return self.aliased(node.alias)
            case "cast" if node.cast.eval_mode in (0, proto.Expression.Cast.EVAL_MODE_ANSI):
                value, inner = self.value(node.cast.expr), self._parsed(node.cast.expr)
                name = value.name if inner.HasField("unresolved_attribute") else None
                return replace(self._operations.cast(value, _type_of(node.cast)), name=name, literal=None)
            case "unresolved_extract_value":
                parts = (node.unresolved_extract_value.child, node.unresolved_extract_value.extraction)
                return self._operations.call("getitem", [self.value(part) for part in parts])
            case "unresolved_function" if not node.unresolved_function.is_user_defined_function:
                return self._function(node.unresolved_function, window)
            case "window":
                return self._windowed(node.window)
            case "common_inline_user_defined_function":
                raise NeedsSpark(f"the UDF {node.common_inline_user_defined_function.function_name}")
        raise NeedsSpark("try_cast" if kind == "cast" else f"the expression {kind}")

    def _function(self, function: Message, window: str) -> TypedValue:
        called, nodes = function.function_name.lower(), list(function.arguments)
        name = {"mean": "avg", "ceiling": "ceil"}.get(called, called) + "_distinct" * function.is_distinct
        if name not in (*listing().operations, "when", "flatten") or (window and function.is_distinct):
            raise NeedsSpark(name)
        if name == "count" and len(nodes) == 1 and nodes[0].HasField("unresolved_star"):
            if nodes[0].unresolved_star.ListFields():
                raise NeedsSpark("a count of some frame's columns")
            nodes = [proto.Expression(literal=proto.Expression.Literal(integer=1))]
        if name == "flatten" and nodes[0].unresolved_function.function_name == "collect_list":
            name, nodes = "flatten_collected", list(nodes[0].unresolved_function.arguments)
        arguments = [replace(self.value(node), name=None) for node in nodes]
        if name == "when":
            return self._when(arguments)
        if name == "array" and not arguments:
            return TypedValue("array()", f"array<{types.VOID}>")
        if name == "round" and len(arguments) == 1:
            arguments.append(TypedValue("0", "int", literal=0))
        value = self._operations.call(name, arguments, window)
        if value.kind is ValueKind.GENERATOR:
            return replace(value, name="col")
        if name in _NAMED_AFTER_THEIR_COLUMN and not window:
            if (
                nodes[0].HasField("unresolved_attribute")
                and "." not in nodes[0].unresolved_attribute.unparsed_identifier
            ):
                return replace(value, name=f"{called}({self.column(nodes[0].unresolved_attribute).name})")
            if arguments[0].sql == "1":
                return replace(value, name=f"{called}(1)")
        return value

    def _when(self, arguments: Sequence[TypedValue]) -> TypedValue:
        """Translate a `when`. Spark widens all its branches at once, so they are cast before they are nested."""
        results = [*arguments[1::2], arguments[-1] if len(arguments) % 2 else NULL]
        if (kind := types.common([result.type for result in results])) is None:
            raise NeedsSpark(f"when({', '.join(result.type for result in results)})")
        *branches, value = self._operations.widened(results, kind, "when")
        for condition, branch in reversed(list(zip(arguments[::2], branches, strict=False))):
            value = self._operations.call("if", [condition, branch, value])
        return value

    def _windowed(self, window: Message) -> TypedValue:
        if self._frame.is_sorted:  # Spark would keep ties in that order
            raise NeedsSpark("a window over sorted rows")
        clauses = []
        if window.partition_spec:
            clauses.append(f"partition by {', '.join(map(self.key, window.partition_spec))}")
        name = self._parsed(window.window_function).unresolved_function.function_name.lower()
        if window.order_spec:
            keys = [self.key(o.child) for o in window.order_spec]
            order = [key + _direction(o) for key, o in zip(keys, window.order_spec, strict=True)]
            if name in _BY_POSITION or window.frame_spec.frame_type == _Frame.FRAME_TYPE_ROW:
                order += [key for key in self.tie_breakers() if key not in keys]
            clauses.append(f"order by {', '.join(order)}")
        kinds = {operation.kind for operation in listing().operations.get(name, ())}
        if name in _NAMED_AFTER_THEIR_COLUMN:
            clauses.append(_frame(window))
        elif kinds != {ValueKind.WINDOW} or window.HasField("frame_spec") or not window.order_spec:
            raise NeedsSpark(f"{name or 'this function'} over this window")
        return self.value(window.window_function, f" over ({' '.join(clauses)})")


def _direction(order: Message) -> str:
    descending, last = (
        order.direction == _Sort.SORT_DIRECTION_DESCENDING,
        order.null_ordering == _Sort.SORT_NULLS_LAST,
    )
    return f" {'desc' if descending else 'asc'} nulls {'last' if last else 'first'}"


def _frame(window: Message) -> str:
    """Return the SQL of a window's frame, which must start at the first row.

    Sail computes a sliding frame by subtracting, which rounds differently.
    """
    frame = window.frame_spec
    if not window.HasField("frame_spec"):
        end = "current row" if window.order_spec else "unbounded following"
        return f"{'range' if window.order_spec else 'rows'} between unbounded preceding and {end}"
    if frame.lower.unbounded and frame.upper.unbounded:
        return "rows between unbounded preceding and unbounded following"
    if frame.lower.unbounded and frame.upper.current_row and window.order_spec:
        unit = "rows" if frame.frame_type == _Frame.FRAME_TYPE_ROW else "range"
        return f"{unit} between unbounded preceding and current row"
    raise NeedsSpark("a sliding window frame")


def _type_of(cast: Message) -> str:
    if cast.HasField("type"):
        return type_name(cast.type)
    name = re.sub(r"\s", "", cast.type_str.lower())
    name = _TYPE_NAMES.get(name, re.sub(r"^(decimal\(\d+)\)$", r"\1,0)", name))
    if types.family(name) == "decimal" and not max(types.digits(name)[1], 1) <= types.digits(name)[0] <= 38:
        raise NeedsSpark(f"the type {name}")
    return name
