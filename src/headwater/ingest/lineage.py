"""The column lineage of a source, from its delivered files."""

from headwater.lineage.columns import DELIVERY, ColumnLineage, Link, Use
from headwater.project.code import digest
from headwater.project.columns import Column
from headwater.project.contracts import LAYOUT_SETTINGS, Contract
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY

_DECIDE_VALUES = {"encoding", "null_values", "decimal", "dates"}
_DECIDE_ROWS = {"load", "day_from", "format", "records", "sheet"}


def source_lineage(contract: Contract) -> ColumnLineage:
    """Return a source's column lineage. A file's columns have their contract names, whichever alias it used."""
    # Where these are not set, they are left out, so that the digests that lakes have stored still match.
    nulls = {"non_text_null_values"} if contract.non_text_null_values else set()
    layout = contract.model_fields_set.intersection(LAYOUT_SETTINGS) - _DECIDE_VALUES
    reading = contract.model_dump_json(include=_DECIDE_VALUES | nulls)
    columns = {name: (Link(DELIVERY, name, Use.IDENTITY),) for name in contract.columns}
    logic = {name: digest(reading, _reading_of(column)) for name, column in contract.columns.items()}
    day = (Link(DELIVERY, contract.day_from, Use.TRANSFORMATION),) if contract.day_from else ()
    merged_on = contract.key if contract.load == "merge" else ()
    return ColumnLineage(
        {**columns, DAY: day, ROW_ID: ()},
        tuple(Link(DELIVERY, name, Use.JOIN) for name in merged_on),
        {**logic, DAY: DAY, ROW_ID: ROW_ID},
        digest(contract.model_dump_json(include=_DECIDE_ROWS | layout), merged_on),
    )


def _reading_of(column: Column) -> str:
    unset = {"unit", "decimal", "dates"} - column.model_fields_set
    return column.model_dump_json(exclude={"description", "tags", "required"} | unset)
