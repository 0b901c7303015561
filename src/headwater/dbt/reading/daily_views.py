"""Tells which views and ephemeral models with event_time '_day' can be read a day at a time.

A run must know this before it plans, when most tables' columns are not known yet.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from headwater.dbt.lineage import is_untraceable
from headwater.dbt.sources import GENERATED
from headwater.lineage.tracing.reach import Independence, IndependenceVerdict
from headwater.project.dbt_config import DbtConfig
from headwater.project.errors import StepError
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY

# With these, the SQL can be compiled only once its inputs are built.
_LOOKS_AT_TABLES = re.compile(
    r"\badapter\s*\.(?!dispatch|quote|event_time_of)|\b(get_columns_in_\w+|load_(cached_)?relation)\s*\("
)


def view_verdict(
    config: DbtConfig,
    code: Mapping[str, str],
    compile_sql: Callable[[], str],
    inputs: Mapping[str, Any],
    given: Mapping[str, int],
) -> IndependenceVerdict:
    """Return whether a view's SQL treats each day on its own.

    `inputs` has the dbt node of each table that it reads, and `given` how many earlier days each daily input holds.
    """
    from headwater.dbt.independence import sql_verdict

    if is_untraceable(config, code) or _LOOKS_AT_TABLES.search("".join(code.values())):
        return IndependenceVerdict(Independence.OPAQUE)
    try:
        sql = compile_sql()
    except StepError:  # building it will report the mistake
        return IndependenceVerdict(Independence.OPAQUE)
    listed = {name: _contracted_columns(node) for name, node in inputs.items()}
    schemas = {
        name: dict.fromkeys(columns or [DAY] * (name in given), "") for name, columns in listed.items()
    }
    return sql_verdict(config, code, sql, schemas, given, [name for name in listed if not listed[name]])


def _contracted_columns(node: Any) -> Iterable[str]:
    """Return the columns of a source that has a contract. For any other table, the result is empty."""
    has_contract = node.original_file_path.endswith(GENERATED) and node.columns
    return [*node.columns, DAY, ROW_ID] if has_contract else []
