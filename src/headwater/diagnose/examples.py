"""Finds a few delivered records that show a change."""

from contextlib import suppress

import duckdb

from headwater.diagnose.causes import Segment
from headwater.diagnose.signals import Anomaly
from headwater.diagnose.timelines import Observation
from headwater.lake import duck
from headwater.lake.store import Lake
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY
from headwater.state.deliveries import describe_records
from headwater.state.findings import SAMPLE_SIZE


def examples(lake: Lake, observation: Observation, anomaly: Anomaly, segment: Segment | None) -> str:
    """Return a text that names example records. It is empty if the table has no row ids, or if rows went missing."""
    if anomaly.finding and anomaly.finding.row_ids:
        return describe_records(lake.database, anomaly.finding.row_ids)
    partition, change = observation.partition, anomaly.change
    if not (partition and partition.files and change and change.measure.sql):
        return ""
    schema, rose = lake.schema(partition.schema), change.after > change.before
    if ROW_ID not in schema.names or (change.measure.form == "count" and not rose):
        return ""
    value = f"({change.measure.sql})::double"
    conditions = [f"{value} = {int(rose)}" if change.measure.form == "share" else f"{value} is not null"]
    conditions += (
        [f"{duck.quote(segment.column)}::varchar = {duck.literal(segment.value)}"] if segment else []
    )
    conditions += [f"{DAY} = '{observation.day}'"] if observation.derivation.has_rows_by_day else []
    query = (
        f"select {ROW_ID} from ({lake.select([partition], schema)}) where {' and '.join(conditions)} "
        f"order by {value} {'desc' if rose else 'asc'}, 1 limit {SAMPLE_SIZE}"
    )
    with lake.connect() as connection, suppress(duckdb.Error):
        return describe_records(
            lake.database, [row_id for (row_id,) in connection.execute(query).fetchall() if row_id]
        )
    return ""
