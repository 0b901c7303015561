"""Generates tables, and expectations on them in two forms: as a suite has them, and as GX on pandas needs them.

The forms differ where GX on pandas cannot read the suite's: it takes no time without an offset, and only the
first comparison of a string for its own parser.
"""

import json
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa

ZONE = ZoneInfo("America/New_York")
DAYS = [date(2024, 11, n) for n in (1, 2, 3)]
_CLOCK = [
    datetime.fromisoformat(f"2024-11-{text}")
    for text in ("02 00:00", "02 23:30", "03 00:00", "03 01:30", "03 12:00:00.5", "04 00:00")
]
_TEXTS = [
    "a",
    "b",
    "A",
    "",
    " a",
    "a\n",
    "a\nb",
    "it's",
    "50%",
    ":x ?",
    "12",
    "\u0663",
    "Zo\xeb",
    "\u212a",
    "a\xa0b",
]
_DOCUMENTS = ["{}", "[1]", "1", '{"a": 1}']

# By column: its Arrow type, and the values that it draws from.
COLUMNS = {
    "n": (pa.int64(), [-3, 0, 1, 2, 7, 100]),
    "small": (pa.int32(), [0, 1, 2, 3]),
    "x": (pa.float64(), [-1.5, 0.0, 0.1, 1.0, 2.0, 7.25, 1e12]),
    "unit price": (pa.decimal128(12, 2), [Decimal(v) for v in ("0.25", "1.00", "2.00", "5.00", "7.25")]),
    "s": (pa.string(), _TEXTS),
    "Order": (pa.string(), ["a", "b", "2024-11-02", "2024-11-03", "{"]),
    "doc": (pa.string(), _DOCUMENTS),
    "flag": (pa.bool_(), [True, False]),
    "d": (pa.date32(), [date(2024, 11, n) for n in (1, 2, 3, 4)]),
    "at": (
        pa.timestamp("us", "UTC"),
        [m.replace(tzinfo=ZONE, fold=fold).astimezone(UTC) for m in _CLOCK for fold in (0, 1)],
    ),
    "wall": (pa.timestamp("us"), _CLOCK),
}
NUMBERS, TEXTS, TIMES = ["n", "small", "x", "unit price"], ["s", "Order", "doc"], ["d", "at", "wall"]
ALL = list(COLUMNS)
_REGEX_PARTS = [
    r"a",
    r"b",
    r"A",
    r"k",
    r"1",
    r".",
    r"\d",
    r"\D",
    r"\s",
    r"\S",
    r"\w",
    r"\W",
    r"[a-z]",
    r"[^a]",
    r"[\d\s]",
    r"\.",
    r"%",
    r"'",
    r"\n",
    r"\b",
    r"(a|b)",
    r"(?:\w\w)",
    r"(?=a)",
    r"\u0663",
]


def make_table(rng):
    """Three days, of which one may be empty, and in which a column may have no nulls or only nulls."""
    sizes = [rng.choice([0, 1, 2, 5, 9, 14]) if n == 1 else rng.randint(3, 12) for n in range(3)]
    columns = {}
    for name, (kind, values) in COLUMNS.items():
        drawn = []
        for size in sizes:
            nulls, pool = (
                rng.choice([0, 0, 0.2, 0.2, 0.4, 1]),
                rng.sample(values, rng.randint(2, len(values))),
            )
            missing = [None, float("nan")] if name == "x" else [None]
            drawn += [rng.choice(missing if rng.random() < nulls else pool) for _ in range(size)]
        columns[name] = pa.array(drawn, kind)
    days = [day for day, size in zip(DAYS, sizes, strict=True) for _ in range(size)]
    return pa.table({**columns, "_day": days, "_row_id": range(len(days))})


def as_frame(table):
    frame = table.to_pandas(date_as_object=False)
    frame["unit price"] = frame["unit price"].astype(float)
    frame["at"] = frame["at"].dt.tz_convert(ZONE)
    frame["d"] = frame["d"].astype("datetime64[us]")
    return frame.astype(dict.fromkeys(TEXTS, pd.StringDtype("python", float("nan"))))


class Both:
    """A value that a suite and pandas spell differently."""

    def __init__(self, written, meant):
        self.written, self.meant = written, meant


def form(value, which):
    if isinstance(value, Both):
        return getattr(value, which)
    if isinstance(value, dict):
        return {key: form(item, which) for key, item in value.items()}
    return [form(item, which) for item in value] if isinstance(value, list) else value


class Generator:
    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice

    def maybe(self, **options):
        return {key: self.pick(values) for key, values in options.items() if self.rng.random() < 0.5}

    def value(self, column):
        if column not in TIMES:
            value = self.pick(COLUMNS[column][1])
            return float(value) if isinstance(value, Decimal) else value
        clock = self.pick(_CLOCK)
        instant = clock.replace(tzinfo=ZONE).astimezone(UTC)
        texts = [
            clock.isoformat(),
            str(clock),
            instant.isoformat(),
            *[str(clock.date())] * 3 * (clock.time() == time()),
        ]
        return Both(self.pick(texts), pd.Timestamp(instant if column == "at" else clock))

    def values(self, column):
        strays = self.pick(
            [[], [], [], [None], ["x"] if column in NUMBERS else [7] if column in TEXTS else []]
        )
        return [self.value(column) for _ in range(self.rng.randint(1, 7))] + strays

    def bounds(self, draw):
        low, high = sorted([draw(), draw()], key=lambda value: form(value, "meant"))
        ends = self.pick([{"min_value": low}, {"max_value": high}, {"min_value": low, "max_value": high}])
        return ends | self.maybe(strict_min=[True], strict_max=[True])

    def regex(self):
        parts = [self.pick(_REGEX_PARTS) for _ in range(self.rng.randint(1, 2))]
        body = "".join(
            p + self.pick(["", "", "+", "*", "?", "{1,2}"]) * (p not in (r"\b", "(?=a)")) for p in parts
        )
        start, end = (
            self.pick(["", "", "^", "(?i)", "(?i)^", "(?s)^", "(?m)^"]),
            self.pick(["", "$", "$", r"\Z", "$|^b"]),
        )
        return start + body + end

    def columns(self, size, groups=(NUMBERS, NUMBERS, TEXTS, ["d", "wall"])):
        group = self.pick(groups)
        return self.rng.sample(group, min(size, len(group)))

    def arguments(self, kind):
        """Raises KeyError for an expectation that it does not know."""
        pick, maybe, name = self.pick, self.maybe, kind.removeprefix("expect_")
        any_column, number, text = pick(ALL), pick(NUMBERS), pick(TEXTS)
        ordered, readable = pick(NUMBERS + TIMES), pick(["s", "s", "s", "Order", "at"])
        pair, several = self.columns(2), self.columns(pick([2, 3]))
        in_pair = {"column_A": pair[0], "column_B": pair[1]}
        in_pair |= maybe(ignore_row_if=["both_values_are_missing", "either_value_is_missing", "neither"])
        skipping = maybe(ignore_row_if=["all_values_are_missing", "any_value_is_missing", "never"])
        a_set = {"column": any_column, "value_set": self.values(any_column)}
        counts = self.bounds(lambda: self.rng.randint(0, 6))
        patterns = [self.regex(), self.regex()]
        likes = self.rng.sample(["a%", "%a", "_", "%0%", "it's", "a_b", "%"], 2)
        shown = self.rng.sample(ALL, len(ALL)) if self.rng.random() < 0.3 else ALL[: pick([9, 11, 11])]
        typed = pick(["n", "x", "s"])
        names = ["int64", "int", "float64", "float", "str", "bool", "datetime64"]
        by_names = {
            "column_values_to_be_null column_values_to_not_be_null column_values_to_be_unique": {"column": any_column},
            "column_values_to_be_between column_min_to_be_between column_max_to_be_between": {
                "column": ordered, **self.bounds(lambda: self.value(ordered))},
            "column_mean_to_be_between column_median_to_be_between column_stdev_to_be_between column_sum_to_be_between": {
                "column": number, **self.bounds(lambda: pick([0, 0.625, 1.5, 2, 3.5, 6.125, 20]))},
            "column_values_to_be_in_set column_values_to_not_be_in_set column_distinct_values_to_be_in_set "
            "column_distinct_values_to_contain_set column_distinct_values_to_equal_set": a_set,
            "column_most_common_value_to_be_in_set": a_set | maybe(ties_okay=[True]),
            "column_unique_value_count_to_be_between": {"column": any_column, **counts},
            "column_proportion_of_unique_values_to_be_between column_proportion_of_non_null_values_to_be_between": {
                "column": any_column, **self.bounds(lambda: pick([0, 0.5, 0.75, 1]))},
            "column_quantile_values_to_be_between": {
                "column": number, **maybe(allow_relative_error=["linear", "lower"]),
                "quantile_ranges": {"quantiles": [0.25, 0.5], "value_ranges": [[0, None], [pick([1, 1.5]), 6.125]]}},
            "column_kl_divergence_to_be_less_than": {
                "column": "doc", "threshold": pick([0.1, 0.5, 1]),
                "partition_object": {"values": _DOCUMENTS, "weights": [0.25] * 4}},
            "column_value_lengths_to_be_between": {"column": readable, **counts},
            "column_value_lengths_to_equal": {"column": readable, "value": pick([1, 3, 25])},
            "column_value_z_scores_to_be_less_than": {
                "column": number, "threshold": pick([0.55, 1.3]), "double_sided": pick([True, False])},
            "column_values_to_not_be_outliers": {"column": number, **maybe(multiplier=[0.45, 3])},
            "column_values_to_be_increasing column_values_to_be_decreasing": {
                "column": pick([ordered, text]), **maybe(strictly=[True])},
            "column_values_to_be_dateutil_parseable column_values_to_be_json_parseable": {"column": text},
            "column_values_to_match_json_schema": {"column": "doc", "json_schema": {"type": pick(["object", "array"])}},
            "column_values_to_match_strftime_format": {"column": text, "strftime_format": pick(["%Y-%m-%d", "%H"])},
            "column_values_to_match_regex column_values_to_not_match_regex": {"column": readable, "regex": patterns[0]},
            "column_values_to_match_regex_list": {"column": readable, "regex_list": patterns, **maybe(match_on=["all"])},
            "column_values_to_not_match_regex_list": {"column": readable, "regex_list": patterns},
            "column_values_to_match_like_pattern column_values_to_not_match_like_pattern": {
                "column": text, "like_pattern": likes[0]},
            "column_values_to_match_like_pattern_list": {
                "column": text, "like_pattern_list": likes, **maybe(match_on=["all"])},
            "column_values_to_not_match_like_pattern_list": {"column": text, "like_pattern_list": likes},
            "column_pair_values_to_be_equal": in_pair,
            "column_pair_values_a_to_be_greater_than_b": in_pair | maybe(or_equal=[True]),
            "column_pair_values_to_be_in_set": in_pair | {
                "value_pairs_set": [[pick([None, *[self.value(c)] * 4]) for c in pair] for _ in range(12)]},
            "compound_columns_to_be_unique": {"column_list": self.rng.sample(ALL, 2), **skipping},
            "multicolumn_values_to_be_equal select_column_values_to_be_unique_within_record": {
                "column_list": several, **skipping},
            "multicolumn_sum_to_equal": {"column_list": self.columns(2, [NUMBERS]), "sum_total": pick([2, 3]), **skipping},
            "table_row_count_to_be_between": counts,
            "table_row_count_to_equal": {"value": self.rng.randint(0, 5)},
            "table_column_count_to_be_between": {pick(["min_value", "max_value"]): self.rng.randint(10, 13)},
            "table_column_count_to_equal": {"value": pick([11, 13])},
            "table_columns_to_match_ordered_list": {"column_list": shown + pick([[], [], ["nope"]])},
            "table_columns_to_match_set": {"column_set": shown, **maybe(exact_match=[False])},
            "column_to_exist": {"column": pick(["n", "x", "nope"]), **maybe(column_index=[0, 2, -9])},
            "column_values_to_be_of_type column_type_to_be": {"column": typed, "type_": pick(names)},
            "column_values_to_be_in_type_list": {"column": typed, "type_list": self.rng.sample(names, 2)},
        }  # fmt: skip
        return {each: arguments for names, arguments in by_names.items() for each in names.split()}[name]

    def condition(self):
        """Return the arguments for a condition of up to four comparisons, in one of the forms that GX takes."""
        style = self.pick(["object", "great_expectations", "pandas"])
        groups = [
            [self._comparison(style) for _ in range(self.pick([1, 1, 2]))] for _ in range(self.pick([1, 2]))
        ]
        meant = " or ".join(" and ".join(f"({part.meant})" for part in group) for group in groups)
        if style == "object":
            ands = [
                {"type": "and", "conditions": form(g, "written")} if g[1:] else g[0].written for g in groups
            ]
            written = {"type": "or", "conditions": ands} if ands[1:] else ands[0]
            has_times = any(f'"{name}"' in json.dumps(written) for name in TIMES)
            return {"row_condition": Both(written, meant if has_times else written)}
        either, both = self.pick([(" | ", " & "), (" or ", " and ")])
        written = either.join(both.join(form(group, "written")) for group in groups)
        return {"row_condition": Both(written, meant), "condition_parser": Both(style, "pandas")}

    def _comparison(self, style):
        column, shape = self.pick(ALL), self.pick(["value"] * 4 + ["list", "null", "columns", "other"])
        operator = self.pick(["==", "!="] if column == "flag" else ["==", "!=", "!=", "<", "<=", ">", ">="])
        name, own = f"`{column}`", f'col("{column}")'
        if shape == "other" and style == "pandas":
            text = self.pick(
                [
                    "s.str.len() > 1",
                    "n + small >= 2",
                    "`at`.dt.day == 2",
                    "~(x > 1)",
                    "0 < n <= 7",
                    "d.dt.day != 3",
                    "n > n.mean()",
                ]
            )
            return Both(text, text)
        if shape == "null":
            written = {"type": "nullity", "column": {"name": column}, "is_null": False}
            forms = {
                "object": written,
                "pandas": f"{name}.notnull()",
                "great_expectations": f"{own}.notNull()",
            }
            return Both(forms[style], forms["pandas"])
        if shape == "columns" and style != "great_expectations":
            a, b = self.columns(2, [NUMBERS, TEXTS])
            text = f"`{a}` {operator} `{b}`"
            written = {
                "type": "column_comparison",
                "column": {"name": a},
                "operator": operator,
                "other_column": {"name": b},
            }
            return (
                Both(text, text)
                if style == "pandas"
                else Both(written, f"{text} and `{a}`.notna() and `{b}`.notna()")
            )
        values = [self.value(column)]
        if shape == "list" and style != "great_expectations" and column != "flag":
            operator, values = self.pick(["in", "not in"]), [*values, self.value(column)]
        given = form(values if "in" in operator else values[0], "written")
        meant = f"{name} {operator} {given!r}"
        if column in TIMES and operator in ("==", "!=", "in", "not in"):
            equal = " or ".join(f"('{v.meant}' <= {name} <= '{v.meant}')" for v in values)
            meant = equal if operator in ("==", "in") else f"not ({equal})"
        elif column in TIMES:
            meant = f"{name} {operator} '{values[0].meant}'"
        if style == "object":
            operator = operator.upper().replace(" ", "_")
            return Both(
                {"type": "comparison", "column": {"name": column}, "operator": operator, "parameter": given},
                meant,
            )
        if style == "pandas":
            return Both(f"{name} {operator} {given!r}", meant)
        if isinstance(given, str) and re.search(r'["\n]', given):
            return self._comparison(style)
        return Both(f"{own} {operator} " + (f'"{given}"' if isinstance(given, str) else str(given)), meant)
