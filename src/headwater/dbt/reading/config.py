"""Reads from a node's config the facts that code outside dbt acts on."""

from collections.abc import Mapping
from typing import Any

from headwater.dbt.building.microbatch import is_microbatch
from headwater.project.dbt_config import DbtConfig


def dbt_config(node: Any, code: Mapping[str, str], hidden: Mapping[str, tuple[str, ...]]) -> DbtConfig:
    config = node.config
    return DbtConfig(
        has_hooks=bool(config.pre_hook or config.post_hook or config.get("sql_header")),
        is_microbatch=is_microbatch(node),
        uses_batch="model.batch" in "".join(code.values()),
        full_refresh=config.full_refresh,
        fails_on_schema_change=config.on_schema_change == "fail",
        unique_indexes=tuple(
            tuple(index["columns"]) for index in config.get("indexes") or () if index.get("unique")
        ),
        hidden_columns=dict(hidden),
    )
