"""What `pandas.read_csv` would have made of a delivery, where a suite relies on it: types and spellings of null."""

from collections.abc import Collection, Iterable, Iterator

from headwater.checks.stand_ins import NOT_TEXT
from headwater.checks.suites import Rule

# The text that read_csv takes for null by default, apart from an empty field.
NULL_SPELLINGS = (
    *("NULL", "null", "N/A", "n/a", "NA", "<NA>", "None", "NaN", "nan", "-NaN", "-nan"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
_TYPE_NAMES = {
    "int64": ("int", "int_", "int64"),
    "float64": ("float", "float_", "float64"),
    "bool": ("bool", "bool_"),
    "object": ("object", "object_", "O", "str"),
}


def is_pandas_name(names: Iterable[str]) -> bool:
    """Return whether any of some type names is one that read_csv could give a column."""
    return any(name in known for name in names for known in _TYPE_NAMES.values())


def has_pandas_type(names: Iterable[str], value_types: Collection[str | None]) -> bool:
    """Return whether read_csv gives a column one of these types. A blank among `value_types` is None."""
    found = set(value_types)
    if found <= {"int64", "float64", None}:
        kind = "int64" if found == {"int64"} else "float64"
    else:
        kind = "bool" if found == {"bool"} else "object"
    return NOT_TEXT not in found and not set(names).isdisjoint(_TYPE_NAMES[kind])


def null_spelling_rules(rule: Rule, column: str) -> Iterator[Rule]:
    """Yield a warning for text that passes a critical `not_be_null` rule here, and would hold the day on pandas.

    A contract that sets `null_values` has decided what is null, and gets no warning.
    """
    if not rule.source or rule.config["type"] != "expect_column_values_to_not_be_null":
        return
    if rule.config.get("severity", "critical") != "critical":
        return
    contract = rule.source.contract
    declared = contract.columns.get(column)
    if not declared or declared.type != "text":
        return
    if "null_values" in contract.model_fields_set | declared.model_fields_set:
        return
    kept = {
        key: value for key, value in rule.config["kwargs"].items() if key.startswith(("row_", "condition_"))
    }
    config = {
        "type": "expect_column_values_to_not_be_in_set",
        "kwargs": {"column": column, "value_set": list(NULL_SPELLINGS), **kept},
        "severity": "warning",
    }
    complaint = (
        f"{column} is text such as NULL or N/A, which pandas reads as null and the contract does not. List such "
        "spellings in the column's 'null_values', or set that to [] if they are real values"
    )
    yield Rule(config, rule.file, "null_values", complaint, rule.parameters, source=rule.source)
