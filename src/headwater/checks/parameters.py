"""Fills in a suite's `$PARAMETER`s, with GX's own evaluator of their expressions."""

import re
from collections.abc import Mapping
from typing import Any

from headwater._compat.great_expectations.expectations import evaluate_parameter

_KEY = "$PARAMETER"


def fill(value: Any, parameters: Mapping[str, Any]) -> Any:
    """Return the value with every parameter in it replaced, at any depth. Raises ValueError if one has no value."""
    if isinstance(value, list):
        return [fill(item, parameters) for item in value]
    if not isinstance(value, dict):
        return value
    if _KEY not in value:
        return {key: fill(item, parameters) for key, item in value.items()}
    expression = str(value[_KEY])
    if f"{_KEY}.{expression}" in value:
        return value[f"{_KEY}.{expression}"]
    if expression in parameters:
        return parameters[expression]
    if re.search(r"\bnow\s*\(", expression):
        raise ValueError(
            f"{_KEY} '{expression}' reads the clock, so a day's verdict would depend on when it is run. "
            "Compare with the column _day in an unexpected_rows_expectation"
        )
    try:
        return evaluate_parameter(expression, parameters)
    except Exception:
        raise ValueError(
            f"{_KEY} '{expression}' has no value. Give it one under \"suite_parameters\" in this file"
        ) from None
