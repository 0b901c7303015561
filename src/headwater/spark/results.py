"""Validates what a job's function returns, and turns it into one table's DataFrame."""

from pyspark.sql import DataFrame

from headwater.project.errors import StepError
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY, Table, TableKind
from headwater.spark.row_ids import gathered


def frame_of(job: Table, returned: object) -> DataFrame:
    """Return the DataFrame of one table from a job's return value."""
    name = job.name.partition(".")[2]
    result = returned[name] if isinstance(returned, dict) and name in returned else returned
    if not isinstance(result, DataFrame):
        hint = ". For several tables, end it with return {'name': frame, ...}" * isinstance(
            result, dict | tuple | list
        )
        raise StepError(
            f"{job.file} returned {type(result).__name__}, not a DataFrame{hint}", structural=True
        )
    names = [name.lower() for name in result.columns]
    repeated = {name for name in names if names.count(name) > 1}
    # With a look-back, only the job can know which side's day a row belongs to.
    ours = {*ID_COLUMNS, *([] if any(source.lookback_days for source in job.inputs) else [DAY])}
    if repeated - ours:
        raise StepError(f"{job.file} returned two columns named {min(repeated - ours)}", structural=True)
    return _as_one_row(job, result, repeated) if repeated else result


def _as_one_row(job: Table, joined: DataFrame, repeated: set[str]) -> DataFrame:
    """Merge the id and day columns that a plain join took from both sides, so a row has all ids and one day."""
    merged = repeated | (set(ID_COLUMNS) if repeated - {DAY} else set())
    names = [f"{name}#{at}" if name in merged else name for at, name in enumerate(joined.columns)]
    copies = {new: old for new, old in zip(names, joined.columns, strict=True) if new != old}
    frame = joined.toDF(*names)
    if ids := {new: old for new, old in copies.items() if old != DAY}:
        frame = gathered(frame, ids)
    days = [new for new, old in copies.items() if old == DAY]
    if days and job.kind is not TableKind.DAILY:
        frame = frame.withColumnRenamed(days.pop(0), DAY)
    return frame.drop(*days) if days else frame  # a daily job's rows are then of the day that it is building
