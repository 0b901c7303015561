"""GX's registry of expectations, and its own ways to build them and to reach their verdicts."""

from collections.abc import Collection, Mapping
from typing import Any

from great_expectations.core.suite_parameters import parse_suite_parameter
from great_expectations.expectations import registry
from great_expectations.expectations.expectation_configuration import (
    ExpectationConfiguration,
    parse_result_format,
)
from great_expectations.expectations.row_conditions import deserialize_row_condition


def registered_types() -> list[str]:
    """Return the type of every expectation that is defined, such as "expect_column_to_exist"."""
    return registry.list_registered_expectation_implementations()


def argument_names(kind: str) -> Collection[str]:
    """Return the names of the arguments that a type of expectation takes."""
    return set(registry.get_expectation_impl(kind).__fields__)


def is_core(kind: str) -> bool:
    """Return whether a type of expectation is GX's own, and not a custom one."""
    return registry.get_expectation_impl(kind).__module__.startswith("great_expectations.")


def from_configuration(configuration: Mapping[str, Any]) -> Any:
    """Return the GX expectation for an entry of a suite's file."""
    return ExpectationConfiguration(**configuration).to_domain_obj()


def row_condition_from(saved: Any) -> Any:
    """Return GX's condition object for one that a suite has saved as JSON."""
    return deserialize_row_condition(saved)


def evaluate_parameter(expression: str, parameters: Mapping[str, Any]) -> Any:
    """Return the value of a `$PARAMETER` expression."""
    return parse_suite_parameter(expression, dict(parameters))


def validate(expectation: Any, metrics: dict[str, Any], engine: Any = None) -> tuple[bool, Any]:
    """Return whether an expectation holds for metrics that are already computed, and the details of its result."""
    result = expectation._validate(metrics, {"result_format": parse_result_format("BASIC")}, engine)
    return bool(result["success"]), result.get("result") or {}
