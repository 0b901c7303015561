"""Reads from a node's config the facts that code outside dbt acts on."""

import json
import re
from collections.abc import Mapping
from typing import Any

from headwater.dbt.building.microbatch import is_microbatch
from headwater.project.dbt_config import DbtConfig, MergeConfig
from headwater.project.tables import REGRESSION

_KNOWN_MATERIALIZATIONS = ("table", "view", "incremental", "snapshot", "ephemeral", REGRESSION)
_STOCK_STRATEGIES = (None, "default", "append", "delete+insert", "merge", "microbatch")
_CONDITIONS = re.compile(r"(incremental_)?predicates|merge_(?!update_columns|exclude_columns).*")
_DECIDES_ROWS = re.compile(
    r"unique_key|(incremental_)?strategy|merge_.*|lookback|begin|batch_size|on_schema_change"
    r"|(invalidate_)?hard_deletes|dbt_valid_to_current"
)


def dbt_config(node: Any, code: Mapping[str, str], hidden: Mapping[str, tuple[str, ...]]) -> DbtConfig:
    """Return the typed config of a model, a snapshot or a seed."""
    config, settings = node.config, _plain_settings(node)
    contracted = node.columns.values() if config.contract.enforced else ()
    return DbtConfig(
        has_hooks=bool(config.pre_hook or config.post_hook or config.get("sql_header")),
        is_custom=config.materialized not in _KNOWN_MATERIALIZATIONS
        or config.incremental_strategy not in _STOCK_STRATEGIES,
        is_microbatch=is_microbatch(node),
        uses_batch="model.batch" in "".join(code.values()),
        full_refresh=config.full_refresh,
        fails_on_schema_change=config.on_schema_change == "fail",
        unique_indexes=tuple(
            tuple(index["columns"]) for index in config.get("indexes") or () if index.get("unique")
        ),
        merge=_merge_config(settings),
        column_types=tuple((column.name, column.data_type) for column in contracted),
        row_settings=_row_settings(settings),
        hidden_columns=dict(hidden),
    )


def failures_config(test: Any, hidden: Mapping[str, tuple[str, ...]]) -> DbtConfig:
    """Return the typed config of the table in which a test stores its failures."""
    settings = _plain_settings(test)
    return DbtConfig(
        has_hooks=any(settings.get(name) for name in ("pre-hook", "post-hook", "sql_header")),
        row_settings=_row_settings(settings),
        hidden_columns=dict(hidden),
    )


def _plain_settings(node: Any) -> dict[str, Any]:
    """Return a node's config as JSON's types, in order, so that its text is the same for the same settings."""
    plain: dict[str, Any] = json.loads(
        json.dumps(node.config.to_dict(omit_none=True), sort_keys=True, default=str)
    )
    return plain


def _row_settings(settings: Mapping[str, Any]) -> str:
    return str([item for item in settings.items() if _DECIDES_ROWS.fullmatch(item[0])])


def _merge_config(settings: Mapping[str, Any]) -> MergeConfig:
    def listed(name: str) -> tuple[str, ...]:
        value = settings.get(name) or ()
        return tuple(map(str, value)) if isinstance(value, list | tuple) else (str(value),)

    strategy = settings.get("strategy")
    checked = None if settings.get("check_cols") == "all" else listed("check_cols")
    renamed = settings.get("snapshot_meta_column_names") or {}
    return MergeConfig(
        key=() if settings.get("incremental_strategy") == "append" else listed("unique_key"),
        updated_at=listed("updated_at"),
        changed_by=checked if strategy == "check" else listed("updated_at"),
        has_own_conditions=strategy not in (None, "check", "timestamp")
        or any(value and _CONDITIONS.fullmatch(name) for name, value in settings.items()),
        meta_column_names={role: name for role, name in renamed.items() if name},
    )
