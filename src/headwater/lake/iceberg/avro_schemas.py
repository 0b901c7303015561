"""The Avro schemas of a manifest and a manifest list, with the field ids that Iceberg's specification gives them."""

from functools import cache
from typing import Any

from fastavro import parse_schema

from headwater.project.tables import DAY

DAY_PARTITION_ID = 1000
Json = dict[str, Any]


@cache
def manifest_schema(*, by_day: bool) -> Any:
    day = _optional(DAY_PARTITION_ID, DAY, {"type": "int", "logicalType": "date"})
    data_file = _record(
        "r2",
        _required(134, "content", "int"),
        _required(100, "file_path", "string"),
        _required(101, "file_format", "string"),
        _required(102, "partition", _record("r102", day) if by_day else _record("r102")),
        _required(103, "record_count", "long"),
        _required(104, "file_size_in_bytes", "long"),
        _optional(108, "column_sizes", _by_column(117, 118, "long")),
        _optional(109, "value_counts", _by_column(119, 120, "long")),
        _optional(110, "null_value_counts", _by_column(121, 122, "long")),
        _optional(137, "nan_value_counts", _by_column(138, 139, "long")),
        _optional(125, "lower_bounds", _by_column(126, 127, "bytes")),
        _optional(128, "upper_bounds", _by_column(129, 130, "bytes")),
        _optional(131, "key_metadata", "bytes"),
        _optional(132, "split_offsets", _list(133, "long")),
        _optional(135, "equality_ids", _list(136, "long")),
        _optional(140, "sort_order_id", "int"),
    )
    entry = _record(
        "manifest_entry",
        _required(0, "status", "int"),
        _optional(1, "snapshot_id", "long"),
        _optional(3, "sequence_number", "long"),
        _optional(4, "file_sequence_number", "long"),
        _required(2, "data_file", data_file),
    )
    return parse_schema(entry)


@cache
def manifest_list_schema() -> Any:
    summary = _record(
        "r508",
        _required(509, "contains_null", "boolean"),
        _optional(518, "contains_nan", "boolean"),
        _optional(510, "lower_bound", "bytes"),
        _optional(511, "upper_bound", "bytes"),
    )
    manifest = _record(
        "manifest_file",
        _required(500, "manifest_path", "string"),
        _required(501, "manifest_length", "long"),
        _required(502, "partition_spec_id", "int"),
        _required(517, "content", "int"),
        _required(515, "sequence_number", "long"),
        _required(516, "min_sequence_number", "long"),
        _required(503, "added_snapshot_id", "long"),
        _required(504, "added_files_count", "int"),
        _required(505, "existing_files_count", "int"),
        _required(506, "deleted_files_count", "int"),
        _required(512, "added_rows_count", "long"),
        _required(513, "existing_rows_count", "long"),
        _required(514, "deleted_rows_count", "long"),
        _optional(507, "partitions", _list(508, summary)),
        _optional(519, "key_metadata", "bytes"),
    )
    return parse_schema(manifest)


def _record(name: str, *fields: Json) -> Json:
    return {"type": "record", "name": name, "fields": list(fields)}


def _required(number: int, name: str, kind: object) -> Json:
    return {"name": name, "field-id": number, "type": kind}


def _optional(number: int, name: str, kind: object) -> Json:
    return {**_required(number, name, ["null", kind]), "default": None}


def _list(element: int, kind: object) -> Json:
    return {"type": "array", "element-id": element, "items": kind}


def _by_column(key: int, value: int, kind: str) -> Json:
    pair = _record(f"k{key}_v{value}", _required(key, "key", "int"), _required(value, "value", kind))
    return {"type": "array", "logicalType": "map", "items": pair}
