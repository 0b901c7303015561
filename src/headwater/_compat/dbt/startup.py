"""Intercepts the work that dbt repeats each time it starts, so that it can be cached or skipped."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any
from unittest.mock import patch

from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.dataclass_schema import dbtClassMixin


def wrapping_template_compilation(wrapper: Callable[..., Any]) -> AbstractContextManager[object]:
    """Call `wrapper(compile, environment, source, ...)` for each Jinja template that dbt compiles."""
    own = MacroFuzzEnvironment.compile
    return patch.object(
        MacroFuzzEnvironment, "compile", lambda *given, **named: wrapper(own, *given, **named)
    )


def wrapping_json_schemas(wrapper: Callable[[Any, type], Any]) -> AbstractContextManager[object]:
    """Call `wrapper(make_schema, cls)`, once for each class, when dbt needs a JSON schema to validate with."""
    schema: Any = cache(partial(wrapper, vars(dbtClassMixin)["json_schema"].__func__))
    return patch.object(dbtClassMixin, "json_schema", classmethod(schema))


def skipping_flag_sources() -> AbstractContextManager[object]:
    """Stop dbt from searching every loaded module for a name that only a deprecation warning would show."""
    return patch.object(BehaviorFlagRendered, "_default_source", staticmethod(lambda: "dbt"))
