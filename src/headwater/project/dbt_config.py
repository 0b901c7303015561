"""The settings of a dbt model that code outside dbt acts on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class DbtConfig:
    """Facts about a dbt node, taken from its config and its code. Other tables have the defaults."""

    has_hooks: bool = False  # a pre-hook, a post-hook or a sql_header
    is_microbatch: bool = False
    uses_batch: bool = False  # its code reads `model.batch`
    full_refresh: bool | None = None
    fails_on_schema_change: bool = False
    unique_indexes: tuple[tuple[str, ...], ...] = ()  # the columns of each
    # By input table: those of `_day` and `_row_id` that the node is not shown.
    hidden_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
