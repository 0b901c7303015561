"""How a call's result depends on its arguments, by the function's name in DuckDB or Spark."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from headwater.lineage.columns import Use
from headwater.lineage.tracing import days
from headwater.lineage.tracing.reach import OPAQUE
from headwater.lineage.tracing.relations import NameCertainty, TracedColumn
from headwater.lineage.tracing.scope import NameScope, fields_of
from headwater.lineage.tracing.values import (
    TracedValue,
    Untraceable,
    constant,
    derive,
    either,
    merge,
    struct,
    with_field,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ORDERED_AGGREGATES = _names("""
    any_value arbitrary array_agg collect_list collect_set first first_value group_concat json_group_array
    json_group_object last last_value list listagg nth_value string_agg variant_group_object
""")
AGGREGATES = _ORDERED_AGGREGATES | _names("""
    any approx_count_distinct approx_percentile approx_quantile approx_top_k arg_max arg_max_null
    arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin avg bit_and bit_or bit_xor
    bitmap_and_agg bitmap_construct_agg bitmap_or_agg bitstring_agg bool_and bool_or combine_aggr corr count
    count_if count_min_sketch count_star countif covar_pop covar_samp decimal_average entropy every favg fsum
    geomean geometric_mean grouping grouping_id histogram histogram_exact histogram_numeric hll_sketch_agg
    hll_union_agg json_group_structure kahan_sum kll_merge_agg_bigint kll_merge_agg_double
    kll_merge_agg_float kll_sketch_agg_bigint kll_sketch_agg_double kll_sketch_agg_float kurtosis
    kurtosis_pop lttb mad max max_by mean median min min_by mode percentile percentile_approx
    percentile_cont percentile_disc product quantile quantile_cont quantile_disc regr_avgx regr_avgy
    regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness
    some std stddev stddev_pop stddev_samp sum sum_no_overflow sumkahan theta_intersection_agg
    theta_sketch_agg theta_union_agg try_avg try_sum var_pop var_samp variance wavg weighted_avg
""")
_BY_PLACE = _ORDERED_AGGREGATES | _names("monotonically_increasing_id rand randn random spark_partition_id")
_EXPLODING = _names("explode explode_outer posexplode posexplode_outer inline inline_outer unnest unlist")
GENERATORS = _EXPLODING | _names("stack json_tuple variant_explode variant_explode_outer")
# These give one column, as any function does, but can repeat or drop its row.
_MULTIPLYING = _names("generate_subscripts regexp_split_to_table session_window window")
_LIST_FILTERS = _names("array_filter filter list_filter map_filter")


@dataclass(frozen=True)
class UserFunction:
    """A UDF or a macro, whose result depends on its body and on all its arguments."""

    body: TracedValue
    is_aggregate: bool = False

    def call(self, scope: NameScope, arguments: Callable[[], Sequence[TracedColumn]]) -> TracedValue:
        with _aggregating(scope, self.is_aggregate):
            values = [self.body.reaching(OPAQUE), *(column.value for column in arguments())]
        if self.is_aggregate:
            return _in_order(scope, derive("udf", values, Use.AGGREGATION))
        return derive("udf", values)


def call(scope: NameScope, name: str, arguments: Callable[[], Sequence[TracedColumn]]) -> TracedValue:
    """Trace a call of a built-in function.

    The arguments are traced on demand, because names resolve differently within an aggregate.
    """
    with _aggregating(scope, name in AGGREGATES):
        columns = arguments()
    values = [column.value for column in columns]
    if name in GENERATORS:
        generated = generate(scope, name, values)
        return generated[0].value if len(generated) == 1 else merge(name, [c.value for c in generated])
    use = Use.AGGREGATION if name in AGGREGATES else Use.TRANSFORMATION
    value = _nesting(name, columns) or days.called(name, derive(name, _steered(name, values), use), values)
    if name in _MULTIPLYING:
        scope.generators.append(value.used(Use.JOIN))
    return _in_order(scope, value) if name in _BY_PLACE else value


def window(
    scope: NameScope, function: Callable[[], TracedValue], keys: Sequence[TracedValue], *, is_ordered: bool
) -> TracedValue:
    """Trace a window function over these partition and order keys."""
    relation = scope.relation
    scope.relation = replace(relation, order=None)
    aggregates = scope.aggregates
    try:
        value = function()
    finally:
        scope.relation, scope.aggregates = relation, aggregates  # over a window, nothing groups rows
    # Moving a filter past a window changes the window's values, and nothing else.
    seen = TracedValue(logic=relation.rows.logic)
    value = merge("over", [value, derive("window", keys, Use.WINDOW), seen])
    return value if is_ordered else _in_order(scope, value)


def generate(scope: NameScope, name: str, arguments: Sequence[TracedValue]) -> list[TracedColumn]:
    """Return the columns of a generator, which is a function that can give several columns or rows."""
    first = arguments[0]
    if name in ("unnest", "unlist") and first.fields is not None and len(arguments) == 1:
        return fields_of(first)
    if name == "json_tuple":
        return [TracedColumn(f"c{n}", derive(name, [first, key])) for n, key in enumerate(arguments[1:])]
    if name == "stack":
        scope.generators.append(first.used(Use.JOIN))
        return _stack(first, arguments[1:])
    count = constant(len(first.items)) if first.items else first
    scope.generators.append(derive(name, [count, *arguments[1:]], Use.JOIN))
    element = derive("element", arguments)
    if first.items and len(arguments) == 1:
        element = either(first.items).map(lambda value: derive("element", [value]))
    if name.startswith("inline"):
        return fields_of(element)
    # A map gives two columns, and so does a struct in DuckDB's recursive form.
    is_list = first.items or (first.type or "").endswith("]") or name in ("unnest", "unlist")
    column = TracedColumn(
        "", element, NameCertainty.GUESSED if is_list and len(arguments) == 1 else NameCertainty.SEVERAL
    )
    return [TracedColumn("pos", derive("position", [count])), column] if name.startswith("pos") else [column]


def with_names(columns: Sequence[TracedColumn], names: Sequence[str]) -> list[TracedColumn]:
    """Return a generator's columns under their aliases, which also tell how many columns there are."""
    values = [column.value for column in columns]
    values += [values[-1].tagged(str(n)) for n in range(len(names) - len(values))]
    if len(values) > len(names):
        raise Untraceable("fewer names than columns")
    return [TracedColumn(name, value) for name, value in zip(names, values, strict=True)]


@contextmanager
def _aggregating(scope: NameScope, is_aggregate: bool) -> Iterator[None]:
    if not is_aggregate:
        yield
        return
    scope.aggregates += 1
    before, scope.aliases_compete = scope.aliases_compete, False
    try:
        yield
    finally:
        scope.aliases_compete = before


def _in_order(scope: NameScope, value: TracedValue) -> TracedValue:
    """Return a value that also depends on the order of the rows."""
    return merge("in order", [value, scope.relation.order]) if scope.relation.order else value


def _steered(name: str, values: Sequence[TracedValue]) -> list[TracedValue]:
    """Return a function's arguments, with those that are conditions marked as such."""
    conditions: Sequence[int] = ()
    if name == "when":
        conditions = range(0, len(values) - 1, 2)
    elif name in ("if", "iff", "nvl2"):
        conditions = [0]
    elif name in _LIST_FILTERS:
        conditions = [1]
    return [value.used(Use.CONDITIONAL) if n in conditions else value for n, value in enumerate(values)]


def _nesting(name: str, columns: Sequence[TracedColumn]) -> TracedValue | None:
    """Trace a function that builds a struct or a list, or takes a field. Return None for any other."""
    values = [column.value for column in columns]
    if name in ("struct", "struct_pack"):
        return struct([(c.name if c.naming is NameCertainty.KNOWN else "", c.value) for c in columns])
    if name == "named_struct" and all(key.text for key in values[::2]):
        return struct([(key.text or "", value) for key, value in zip(values[::2], values[1::2], strict=True)])
    if name in ("struct_insert", "struct_update"):
        whole = values[0]
        for column in columns[1:]:
            whole = with_field(whole, [column.name], column.value)
        return whole
    if name in ("struct_extract", "[]") and len(values) == 2 and values[1].text is not None:
        return values[0].get(values[1].text)
    if name in ("array", "list_value"):
        return replace(derive("array", values), items=values)
    return None


def _stack(count: TracedValue, cells: Sequence[TracedValue]) -> list[TracedColumn]:
    for height in range(1, len(cells) + 1):
        if count.logic == constant("number", height).logic:
            width = -(-len(cells) // height)
            return [TracedColumn(f"col{n}", days.undated(either(cells[n::width]))) for n in range(width)]
    return [TracedColumn("", derive("stack", [count, *cells], Use.OPAQUE), NameCertainty.SEVERAL)]
