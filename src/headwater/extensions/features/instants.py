"""Labels timestamps as UTC, so that stored, served and training values are written alike."""

from typing import Any

import pyarrow as pa


def in_utc(values: Any) -> Any:
    """Return an Arrow array with the same instants, at any depth, labelled as UTC."""
    kind = _labelled(values.type)
    return values if kind == values.type else values.cast(kind)


def _labelled(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_labelled(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_labelled(kind.key_type), _labelled(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(
            kind.value_field.with_type(_labelled(kind.value_type)), getattr(kind, "list_size", -1)
        )
    return kind
