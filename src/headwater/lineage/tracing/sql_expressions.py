"""Traces SQL expressions and select lists."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from headwater.lineage.columns import Use
from headwater.lineage.tracing import days, functions, sql_frames, sql_stars
from headwater.lineage.tracing.inputs import final_rows
from headwater.lineage.tracing.relations import NameCertainty, TracedColumn
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.sql_context import SqlContext
from headwater.lineage.tracing.values import TracedValue, Untraceable, constant, derive, merge, string

_KEYWORDS = re.compile(r"current_\w+|localtime(stamp)?|(session_)?user")
_TAKES_A_UNIT = re.compile(r"(date|time|timestamp)_?(add|diff)")
_TAKES_A_LAMBDA = re.compile(r"(list_|array_)?(transform|apply|filter|reduce)")


class ExpressionTracer:
    """Traces SQL expressions within one scope."""

    def __init__(self, context: SqlContext, scope: NameScope, windows: Mapping[str, exp.Expr] = {}) -> None:
        self._context, self.scope, self._windows = context, scope, windows
        self._each: TracedColumn | None = None  # the one that COLUMNS() stands for just now

    def columns(self, node: exp.Expr) -> list[TracedColumn]:
        """Return the columns of one entry of a select list, or of one argument."""
        if sql_stars.is_star(node):
            return sql_stars.expand(self.scope, node, self.value)
        if self._each is None and (chooser := sql_stars.chooser_in(node)):
            return [self._for_each(node, each, chooser) for each in self._chosen(chooser)]
        if isinstance(node, exp.PropertyEQ):
            return [TracedColumn(node.name, self.value(node.expression))]
        names = [alias.name for alias in node.aliases] if isinstance(node, exp.Aliases) else []
        if isinstance(node, exp.Alias | exp.PivotAlias):
            names = [node.alias]
        inner = node.this if names else node
        if generated := self.generated(inner):
            # DuckDB ignores the alias when it unnests a struct.
            is_named = self._context.is_spark or generated[0].naming is NameCertainty.GUESSED
            return functions.with_names(generated, names) if names and is_named else generated
        value = self.value(inner)
        return [TracedColumn(names[0], value) if names else self._unaliased(inner, value)]

    def generated(self, node: exp.Expr) -> list[TracedColumn] | None:
        """Return the columns of a generator such as explode(), or None for any other expression."""
        name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
        if name not in functions.GENERATORS or not node.expressions:
            return None
        return functions.generate(self.scope, name, [self.value(inner) for inner in node.expressions])

    def value(self, node: exp.Expr) -> TracedValue:
        """Trace an expression. A part that is not understood depends on every input."""
        # A sum of hundreds of terms nests to the left as deeply, so that side is walked in a loop.
        chain = []
        while isinstance(node, exp.Binary) and not isinstance(node, exp.Dot | exp.PropertyEQ):
            chain.append(node)
            node = node.this
        try:
            value = self._value(node)
        except Untraceable:
            value = self._context.everything
        for operator in reversed(chain):
            operands = [value, *self._parts(operator, "this")]
            value = days.called(operator.key, derive(operator.key, operands), operands)
        return value

    def _value(self, node: exp.Expr) -> TracedValue:
        match node:
            case exp.Paren() | exp.Alias() | exp.Where():
                return self.value(node.this)
            case exp.Literal():
                return string(node.this) if node.is_string else constant("number", node.this)
            case exp.Var():
                return constant(node.name.upper())
            case exp.DataType():
                return constant(node.sql(self._context.dialect, comments=False))
            case exp.Columns() if self._each and not node.args.get("unpack"):
                return self._each.value
            case exp.Columns():
                return merge("columns", [column.value for column in self._chosen(node)])
            case _ if sql_stars.is_star(node):
                return merge("columns", [column.value for column in self.columns(node)])
            case exp.Column() | exp.Identifier() | exp.Dot():
                return self._named(node)
            case exp.PositionalColumn():
                return self.scope.relation.positions[int(node.name) - 1].value
            case exp.Placeholder() | exp.Parameter():
                return self._parameter(node)
            case exp.PropertyEQ():
                return self.value(node.expression).tagged(node.name.lower())
            case exp.Anonymous():
                return self._call(node.name.lower(), node.expressions)
            case exp.Struct() | exp.Array():
                return self._call(node.key, node.expressions)
            case exp.ToMap() if isinstance(node.this, exp.Struct):
                return derive("map", [part for entry in node.this.expressions for part in self._entry(entry)])
            case exp.Bracket():
                return self._call("[]", [node.this, *node.expressions])
            case exp.Any() if self._context.is_spark and not isinstance(node.parent, exp.Like | exp.ILike):
                return self._call("any", [node.this])
            case exp.Unnest():
                return self._call("unnest", node.expressions)
            case exp.Case():
                return self._case(node)
            case exp.Filter():
                condition = self.value(node.expression).used(Use.CONDITIONAL)
                return merge("filter", [self.value(node.this), condition])
            case exp.Order():
                keys = derive("order", map(self.value, node.expressions), Use.SORT)
                return merge("ordered", [self.value(node.this), keys]) if node.this else keys
            case exp.WithinGroup():
                return self._within_group(node)
            case exp.Window():
                return self._window(node)
            case exp.Lambda():
                with self.scope.binding([variable.name for variable in node.expressions]):
                    return derive("lambda", [self.value(node.this)])
            case exp.Comprehension():
                return self._comprehension(node)
            case exp.Exists():
                found = self._context.query(self._context, node.this, self.scope)
                return days.consulted(found, derive("exists", [found.rows], Use.CONDITIONAL))
            case exp.Query() | exp.Values() | exp.Pivot():
                found = self._context.query(self._context, node, self.scope)
                rows = final_rows(found).used(Use.CONDITIONAL)
                return days.consulted(found, merge("subquery", [*(c.value for c in found.visible), rows]))
            case exp.Table() | exp.QueryTransform():
                raise Untraceable(node.key)
        return days.called(node.key, derive(node.key, self._parts(node)), ())

    def _parts(self, node: exp.Expr, *besides: str) -> list[TracedValue]:
        """Trace all of a node's arguments, except those named in `besides`."""
        parts = []
        for key, given in sorted(node.args.items()):
            if key not in besides and given is not None and given is not False:
                for part in given if isinstance(given, list) else [given]:
                    is_node = isinstance(part, exp.Expr)
                    is_text = isinstance(node, exp.JSONPathPart) or key == "this"
                    plain = constant(part if is_text else str(part).lower()) if not is_node else None
                    parts += [constant(key), plain or self.value(part)]
        return parts

    def _named(self, node: exp.Expr) -> TracedValue:
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
            if not isinstance(node.expression, exp.Anonymous):
                return derive("method", [self.value(node.this), self.value(node.expression)])
            return self._call(node.expression.name.lower(), [node.this, *node.expression.expressions])
        if not (path := sql_stars.path_of(node)):
            if not isinstance(node.expression, exp.Identifier):
                raise Untraceable("not the name of a field")
            return self.value(node.this).get(node.expression.name)
        if value := self.scope.resolve(path):
            return value
        if _KEYWORDS.fullmatch(path[0].lower()):
            return days.called(path[0].lower(), constant(path[0].lower()), ())
        raise Untraceable(f"nothing is named {path}")

    def _entry(self, node: exp.Expr) -> list[TracedValue]:
        """Trace a map entry's key and value. sqlglot parses a string key and a column's name alike, so try both."""
        if isinstance(node.this, exp.Identifier):
            return [self.scope.resolve([node.name]) or string(node.name), self.value(node.expression)]
        return [self.value(node.this), self.value(node.expression)]

    def _parameter(self, node: exp.Expr) -> TracedValue:
        name = node.name or "?"
        if name not in self._context.parameters:
            raise Untraceable(f"no parameter is named {name}")
        return self._context.parameters[name]

    def _call(self, name: str, nodes: Sequence[exp.Expr]) -> TracedValue:
        if name == "identifier":
            raise Untraceable("a name that is worked out")
        if name == "count" and all(isinstance(node, exp.Star) for node in nodes):
            nodes = []
        if self._context.is_spark and len(nodes) == 3 and _TAKES_A_UNIT.fullmatch(name):
            name, nodes = f"{name} {nodes[0].name.lower()}", nodes[1:]

        def arguments() -> list[TracedColumn]:
            return [column for node in nodes for column in self._argument(name, node)]

        if function := self._context.functions.get(name):
            return function.call(self.scope, arguments)
        return functions.call(self.scope, name, arguments)

    def _argument(self, function: str, node: exp.Expr) -> list[TracedColumn]:
        if isinstance(node, exp.Lambda) and not (
            self._context.is_spark or _TAKES_A_LAMBDA.fullmatch(function)
        ):
            # The arrow is DuckDB's JSON operator.
            return [
                TracedColumn(
                    "", derive("->", map(self.value, [*node.expressions, node.this])), NameCertainty.GUESSED
                )
            ]
        if sql_stars.is_star(node) or function.startswith("struct"):
            return self.columns(node)
        return [TracedColumn("", self.value(node), NameCertainty.GUESSED)]

    def _case(self, node: exp.Case) -> TracedValue:
        parts = [self.value(node.this).used(Use.CONDITIONAL)] if node.this else []
        for branch in node.args["ifs"]:
            parts += [self.value(branch.this).used(Use.CONDITIONAL), self.value(branch.args["true"])]
        default = node.args.get("default")
        return derive(f"case {bool(node.this)}", [*parts, *([self.value(default)] if default else [])])

    def _within_group(self, node: exp.WithinGroup) -> TracedValue:
        name, given = node.this.name.lower(), node.this.expressions
        # A percentile or a mode is of the values that it orders by.
        only_orders = name in ("listagg", "string_agg")
        return self._call(
            name, [*given, *([node.expression] if only_orders else node.expression.expressions)]
        )

    def _window(self, node: exp.Window) -> TracedValue:
        clauses = dict(node.args)
        base = node.args.get("alias")
        for _ in self._windows:
            if base and (named := self._windows.get(base.name.lower())):
                clauses = {**named.args, **{key: value for key, value in clauses.items() if value}}
                base = named.args.get("alias")
        if base:
            raise Untraceable(f"no window is named {base.name}")
        partition = [self.value(key) for key in clauses.get("partition_by") or ()]
        keys = [merge("partition", partition)]
        keys += [self.value(clauses[key]) for key in ("order", "spec") if clauses.get(key)]
        is_ordered = bool(clauses.get("order"))
        value = functions.window(self.scope, lambda: self.value(node.this), keys, is_ordered=is_ordered)
        days_back = sql_frames.days_back(self.scope, clauses)
        return days.windowed(self.scope.relation, value, partition, days_back)

    def _comprehension(self, node: exp.Comprehension) -> TracedValue:
        items, condition = self.value(node.args["iterator"]), node.args.get("condition")
        variables = [variable.name for variable in (node.expression, node.args.get("position")) if variable]
        with self.scope.binding(variables):
            kept = [self.value(condition).used(Use.CONDITIONAL)] if condition else []
            return derive("comprehension", [items, self.value(node.this), *kept])

    def _chosen(self, chooser: exp.Expr) -> list[TracedColumn]:
        return sql_stars.chosen(self.scope, chooser, self.value)

    def _for_each(self, node: exp.Expr, column: TracedColumn, chooser: exp.Expr) -> TracedColumn:
        self._each = column
        try:
            value = self.value(node)
        finally:
            self._each = None
        if node.alias:
            return TracedColumn(sql_stars.alias_for(column.name, node.alias, chooser), value)
        return TracedColumn(
            column.name, value, NameCertainty.KNOWN if node is chooser else NameCertainty.GUESSED
        )

    def _unaliased(self, node: exp.Expr, value: TracedValue) -> TracedColumn:
        while isinstance(node, exp.Paren) or (self._context.is_spark and isinstance(node, exp.Cast)):
            node = node.this
        if path := sql_stars.path_of(node):
            same = [c for c in self.scope.relation.named(path[-1], path[:-1]) if c.value is value]
            return replace(same[0], hidden=False) if same else TracedColumn(path[-1], value)
        if isinstance(node, exp.Anonymous) and all(isinstance(n, exp.Column) for n in node.expressions):
            names = ", ".join(argument.name for argument in node.expressions)
            return TracedColumn(f"{node.name}({names})", value, NameCertainty.GUESSED)
        return TracedColumn("", value, NameCertainty.GUESSED)
