"""Traces a source's rows to the delivered file and the record that each came from."""

from collections.abc import Mapping

from headwater.lake import duck
from headwater.project.row_ids import ROW_ID
from headwater.state.deliveries import RECORDS_PER_DELIVERY, Delivery

DELIVERY_OF_ROW = f"{ROW_ID} // {RECORDS_PER_DELIVERY}"


def with_place(query: str, known: Mapping[int, Delivery]) -> str:
    """Return the query with `_file` and `_record` added, given the deliveries by id."""
    names = ", ".join(f"{number}: {duck.literal(found.file)}" for number, found in known.items())
    file = f"(map {{{names}}}::map(bigint, varchar))[{DELIVERY_OF_ROW}]"
    return f"select *, {file} as _file, {ROW_ID} % {RECORDS_PER_DELIVERY} as _record from ({query})"
