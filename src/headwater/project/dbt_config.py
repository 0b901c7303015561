"""The settings of a dbt model that code outside dbt acts on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class MergeConfig:
    """How an incremental model or a snapshot combines its new rows with its earlier ones."""

    key: tuple[str, ...] = ()  # the expressions of `unique_key`, where rows are matched by it
    updated_at: tuple[str, ...] = ()
    # The expressions by which a snapshot tells that a row has changed. None means all its columns.
    changed_by: tuple[str, ...] | None = ()
    has_own_conditions: bool = False  # predicates or a custom strategy, which may read any column
    meta_column_names: dict[str, str] = field(default_factory=dict)  # a snapshot's, by dbt's name for each


@dataclass(frozen=True)
class DbtConfig:
    """Facts about a dbt node, taken from its config and its code. Other tables have the defaults."""

    has_hooks: bool = False  # a pre-hook, a post-hook or a sql_header
    is_custom: bool = False  # its materialization or incremental strategy is one that lineage does not know
    is_microbatch: bool = False
    uses_batch: bool = False  # its code reads `model.batch`
    full_refresh: bool | None = None
    fails_on_schema_change: bool = False
    unique_indexes: tuple[tuple[str, ...], ...] = ()  # the columns of each
    merge: MergeConfig = field(default_factory=MergeConfig)
    column_types: tuple[tuple[str, str], ...] = ()  # the names and types of an enforced contract
    row_settings: str = "[]"  # the settings that decide which rows it keeps, as text for a digest
    # By input table: those of `_day` and `_row_id` that the node is not shown.
    hidden_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
