"""Every listed operation is compared with Apache Spark on edge values. This is what admits an entry to the list.

Whatever fails on Sail is run again on Spark. So the rows on which Sail answers are found first, and on those Spark
must give the same values and types, and no error.
"""

from itertools import product
from random import Random

import pytest
from pyspark.sql import Window
from pyspark.sql.connect import functions as F
from pyspark.sql.connect.functions.builtin import _invoke_function

from headwater.spark.sail.operations import listing
from headwater.spark.sail.types import family
from headwater.spark.sail.values import ValueKind
from tests.library.spark.edge_values import COLUMNS, EDGE_ROWS, LITERALS, ROWS, write_edge_values
from tests.library.spark.engines import FAILED, UNLISTED, Engines

pytestmark = [pytest.mark.slow, pytest.mark.needs("java")]

OPERATIONS = [operation for alike in listing().operations.values() for operation in alike]
TYPES = {"decimal": ["decimal(12,2)", "decimal(6,0)", "decimal(20,9)"]}
AT_ONCE = 40
SPELLED = {
    "getitem": lambda items, at: items.getItem(at._expr._value),
    "count_distinct": F.count_distinct,
    "flatten_collected": lambda items: F.flatten(F.collect_list(items)),
}


@pytest.fixture
def engines(tmp_path):
    return Engines(write_edge_values(tmp_path / "edges.parquet"))


def of_kind(*kinds):
    return [operation for operation in OPERATIONS if operation.kind in kinds]


def call(operation, arguments):
    return SPELLED.get(operation.name, lambda *a: _invoke_function(operation.name, *a))(*arguments)


def signatures(operation):
    """The families of each way of calling it, with a literal's value in place of its family."""
    count = len(operation.takes)  # a repeated argument comes twice
    for shared, example in product(operation.over or [None], operation.examples or [()]):
        values = iter(example)
        yield [
            (next(values),) if taken.startswith("/") else shared if taken in "TK" else taken.removeprefix("=")
            for taken in operation.parameters(count)
        ]


def direct_calls(operation, columns=COLUMNS):
    for signature in signatures(operation):
        variants = max((len(columns[kind]) for kind in signature if isinstance(kind, str)), default=1)
        for variant in range(variants):
            suffixes = iter(["", "2", "3"])
            yield call(
                operation,
                [
                    F.lit(*kind)
                    if isinstance(kind, tuple)
                    else F.col((columns[kind] * 3)[variant] + next(suffixes))
                    for kind in signature
                ],
            )


def selecting(expression, ids):
    return lambda rows: rows.where(F.col("id").isin(ids)).select("id", expression.alias("value"))


def on_sail_where_it_answers(engines, expression):
    """Its answer and the rows that it covers, or None if it is not listed."""
    for ids in (list(range(ROWS)), None):
        ids = (
            ids
            or [n for n in range(EDGE_ROWS) if engines.on_sail(selecting(expression, [n])) != FAILED]
            or [-1]
        )
        if (found := engines.on_sail(selecting(expression, ids))) != FAILED:
            return None if found == UNLISTED else (found, ids)
    return None


def assert_same_rows(engines, expressions):
    """Returns the operations that gave some value other than null. Spark is asked for many expressions at once."""
    answered, proved = [], set()
    for expression in expressions:
        engines.used = set()
        if found := on_sail_where_it_answers(engines, expression):
            answered.append((expression, *found))
            proved |= engines.used if any(value != "None" for _, value in found[0].rows) else set()
    differences = []
    for start in range(0, len(answered), AT_ONCE):
        some = answered[start : start + AT_ONCE]
        columns = [F.when(F.col("id").isin(ids), e).alias(f"v{n}") for n, (e, _, ids) in enumerate(some)]
        together = engines.on_spark(lambda rows: rows.select("id", *columns))  # noqa: B023
        for n, (expression, found, ids) in enumerate(some, 1):
            if together != FAILED:
                rows = [(row[0], row[n]) for row in together.rows if int(row[0]) in ids]
                if (together.columns[n][1], rows) == (found.columns[1][1], found.rows):
                    continue
            if (right := engines.on_spark(selecting(expression, ids))) != found:
                differences.append(describe(expression, found, right, engines))
    assert not differences, "\n".join(differences)
    return proved


def describe(what, found, right, engines):
    if right == FAILED:
        return f"{what}: only Spark fails: {str(engines.why)[:200]}"
    if found.columns != right.columns:
        return f"{what}: {found.columns} on Sail, {right.columns} on Spark"
    only = [
        [row for row in one.rows if row not in other.rows][:3]
        for one, other in ((found, right), (right, found))
    ]
    return f"{what}: {only[0]} on Sail, {only[1]} on Spark"


def assert_same_frames(engines, jobs, **options):
    """Returns what was used by the jobs that Sail answered."""
    differences = []
    for name, job in jobs.items():
        found = engines.on_sail(job, **options)
        if found not in (FAILED, UNLISTED) and (right := engines.on_spark(job, **options)) != found:
            differences.append(describe(name, found, right, engines))
    assert not differences, "\n".join(differences)
    return engines.used


def test_each_cast(engines):
    casts = [
        F.col(column).cast(kind)
        for source, target in listing().casts
        for column in COLUMNS[source]
        for kind in TYPES.get(target, [target])
    ]
    # An optimiser may drop a cast that is compared with a literal.
    compared = [
        F.col("decimal").cast("decimal(12,0)") == F.lit(3).cast("decimal(12,0)"),
        F.col("decimal").cast("int").isin(2, 19),
        F.col("bigint").cast("int") > 2,
        F.col("int") * F.col("int2") > 2,
        F.col("timestamp").cast("date") == F.lit("2024-03-10"),
        F.col("int").cast("string") == "07",
        F.col("numeral").cast("int") == 7,
    ]
    assert not set(listing().casts.values()) - assert_same_rows(engines, [*casts, *compared])


def test_each_function_of_a_row(engines):
    expressions = [
        expression for operation in of_kind(ValueKind.ROW) for expression in direct_calls(operation)
    ]
    assert not set(of_kind(ValueKind.ROW)) - assert_same_rows(engines, expressions)


def test_every_letter_that_may_change_case(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    spans = [(0, 0x17F), (0x400, 0x45F), (0x2010, 0x20BF), (0x3000, 0x9FFF), (0x1F300, 0x1F6FF)]
    letters = ["".join(map(chr, range(first, last + 1))) for first, last in spans]
    pq.write_table(pa.table({"text": letters}), tmp_path / "letters.parquet")
    jobs = {"cases": lambda rows: rows.select(F.upper("text").alias("upper"), F.lower("text").alias("lower"))}
    assert len(assert_same_frames(Engines(tmp_path / "letters.parquet"), jobs)) > 2


def generated(engines, random, count):
    """Calls of listed operations on columns, literals and each other, with the casts that Spark would add."""
    pool = {kind: [F.col(name + s) for name in names for s in ("", "2")] for kind, names in COLUMNS.items()}
    nested = {kind: [] for kind in pool}

    def argument(kind):
        if isinstance(kind, tuple):
            return F.lit(*kind)
        related = [kind, kind, *listing().implicit_casts.get(kind, ())]
        kind = random.choice([*related, "double"] if kind in ("int", "decimal") else related)
        choices = [pool[kind], nested[kind], [F.lit(value) for value in [*LITERALS.get(kind, ()), None]]]
        return random.choice(random.choices(choices, [3, 3, 1.5])[0] or pool[kind])

    while count:
        if random.random() < 0.2:
            source, target = random.choice(list(listing().casts))
            expression = argument(source).cast(random.choice(TYPES.get(target, [target])))
        elif random.random() < 0.1:
            kind = random.choice(list(LITERALS))
            expression = F.when(argument("boolean"), argument(kind)).when(argument("boolean"), argument(kind))
            expression = random.choice([expression, expression.otherwise(argument(kind))])
        else:
            operation = random.choice(of_kind(ValueKind.ROW))
            expression = call(operation, list(map(argument, random.choice(list(signatures(operation))))))
        if (found := engines.on_sail(selecting(expression, [-1]))) not in (FAILED, UNLISTED):
            if len(str(expression)) < 90:
                nested.get(family(found.columns[1][1]), []).append(expression)
            count -= 1
            yield expression, found.columns[1][1]


def test_generated_expressions(engines, pytestconfig):
    count = pytestconfig.getoption("--expressions")
    expressions = list(generated(engines, Random(count), count))
    assert len(assert_same_rows(engines, [expression for expression, _ in expressions])) > 50
    # An optimiser treats a filter otherwise than a column.
    conditions = [expression for expression, kind in expressions if kind == "boolean"]
    assert_same_frames(engines, {str(c): lambda rows, c=c: rows.where(c).select("id") for c in conditions})


def test_each_aggregate_window_and_generator(engines):
    columns = {**COLUMNS, "double": ["halves"], "string": ["string"]}
    ordered = Window.partitionBy("boolean").orderBy(F.desc("double"), F.col("string").asc_nulls_last())
    frames = [
        Window.partitionBy("double"),
        ordered,
        ordered.orderBy("id").rowsBetween(Window.unboundedPreceding, 0),
    ]
    groups = {}  # the expressions that are asked for together

    for operation in of_kind(ValueKind.AGGREGATE, ValueKind.WINDOW, ValueKind.GENERATOR):
        for n, e in enumerate(direct_calls(operation, columns)):
            if operation.kind is ValueKind.GENERATOR:
                groups["select", operation.name, n] = [e]
            elif operation.kind is ValueKind.WINDOW:
                window = ordered if "rank" in operation.name else ordered.orderBy(F.desc("double"), "id")
                groups.setdefault(("select", operation.name), []).append(e.over(window))
            elif operation.unordered:
                groups.setdefault(("group", "lists"), []).append(F.sort_array(e))
            else:
                groups.setdefault(("group", operation.name), []).append(e)
                if operation.name != "count_distinct":
                    groups.setdefault(("select", operation.name), []).extend(
                        e.over(frame) for frame in frames
                    )

    def job(step, expressions, keys):
        named = [expression.alias(f"v{n}") for n, expression in enumerate(expressions)]

        def run(rows):
            rows = rows.withColumn("bigint", F.col("bigint") % 10**15)
            if keys == ["nothing"]:
                return rows.where("id < 0").agg(*named)
            return rows.groupBy(*keys).agg(*named) if step == "group" else rows.select("id", *named)

        return run

    jobs = {}
    for name, expressions in groups.items():
        # A sum of longer decimals is not listed, and must not take the others with it.
        listed = [
            e for e in expressions if engines.on_sail(job(name[0], [e], ["g"])) not in (UNLISTED, FAILED)
        ]
        for keys in (["g"], [], ["nothing"]) if name[0] == "group" else [[]]:
            jobs[f"{name} by {keys}"] = job(name[0], listed, keys)
    for name in ("sum", "avg", "min", "max", "count_distinct"):
        special = getattr(F, name)("double")
        for key in range(EDGE_ROWS // 3):
            jobs[f"{name} of group {key}"] = lambda rows, e=special, key=key: rows.where(
                F.col("g") == key
            ).agg((e + 0).alias("v"))
    jobs["a sum that is too large"] = lambda rows: rows.where("bigint > 0").agg(F.sum("bigint"))
    engines.used = set()
    assert (
        set(of_kind(ValueKind.AGGREGATE, ValueKind.WINDOW, ValueKind.GENERATOR))
        - assert_same_frames(engines, jobs)
        == set()
    )
