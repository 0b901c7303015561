"""Where in a delivered file each row was."""

from collections.abc import Mapping

from headwater.lake import duck
from headwater.project.row_ids import ROW_ID
from headwater.state.deliveries import RECORDS_PER_DELIVERY, Delivery

DELIVERY_OF_ROW = f"{ROW_ID} // {RECORDS_PER_DELIVERY}"


def with_place(query: str, known: Mapping[int, Delivery]) -> str:
    """Adds `_file` and `_record`."""
    names = ", ".join(f"{number}: {duck.literal(found.file)}" for number, found in known.items())
    file = f"(map {{{names}}}::map(bigint, varchar))[{DELIVERY_OF_ROW}]"
    return f"select *, {file} as _file, {ROW_ID} % {RECORDS_PER_DELIVERY} as _record from ({query})"
