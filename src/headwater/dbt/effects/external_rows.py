"""Recovers the values that an `external` model gave, so that its file is the one that plain dbt writes.

The published table has the rows as they were read back from the file, where `1.10` has become `1.1` and `T` has
become `true`. So the model runs again after the release, and a value of that run is written only if it reads back as
the published one. The published table alone decides which rows there are.
"""

from collections.abc import Mapping, Sequence

from headwater.lake import duck

POSITION = "headwater_position"
MODEL_ROWS, READ_BACK = "headwater_model_rows", "headwater_read_back"  # temporary tables, each with POSITION


def rows_to_write(connection: duck.Connection, published: str) -> str:
    """Return a query for the rows of the table `published`, with the names, types and values of MODEL_ROWS.

    A value that the second run did not give again, such as the time, is the published one, cast to the model's type.
    """
    types = duck.columns_of(connection, f"from {published}")
    model, read = (
        duck.columns_of(connection, f"select * exclude ({POSITION}) from {table}")
        for table in (MODEL_ROWS, READ_BACK)
    )
    # A partitioned file's columns come back in another order, and read options can rename them.
    is_renamed = model.keys() != read.keys() and len(model) == len(read)
    pairs = zip(model, read if is_renamed else model, strict=True)
    read_as = {own: name for own, name in pairs if name in types and name in read}
    keys = {
        name: types[name] for name in read_as.values() if _is_repeated(connection, published, name, types)
    }
    values = []
    for own, name in read_as.items():
        value = f"cast(p.{duck.quote(name)} as {model[own]})"
        if name in keys:
            value = f"if(m.{POSITION} is null, {value}, m.{duck.quote(own)})"
        values.append(f"{value} as {duck.quote(own)}")
    values += (f"p.{duck.quote(name)}" for name in types if name not in read_as.values())
    return (
        f"select {', '.join(values)} from ({_keyed(published, keys, ['*'])}) p "
        f"left join ({_keyed(READ_BACK, keys, [POSITION])}) r using (headwater_key, headwater_copy) "
        f"left join {MODEL_ROWS} m on m.{POSITION} = r.{POSITION} order by m.{POSITION}"
    )


def _is_repeated(connection: duck.Connection, published: str, name: str, types: Mapping[str, str]) -> bool:
    """Return whether the second run gave every published value of a column."""
    value = _as_text(name, types[name])
    lacking = f"select {value} from {published} except all select {value} from {READ_BACK}"
    return not connection.execute(f"from ({lacking}) limit 1").fetchall()


def _keyed(table: str, keys: Mapping[str, str], columns: Sequence[str]) -> str:
    """Return a query that adds to each row its values of `keys`, and its number among the rows that share them."""
    key = f"[{', '.join(_as_text(name, kind) for name, kind in keys.items())}]::varchar[]"
    copy = f"row_number() over (partition by {key})"
    return f"select {', '.join(columns)}, {key} as headwater_key, {copy} as headwater_copy from {table}"


def _as_text(name: str, kind: str) -> str:
    return f"try_cast({duck.quote(name)} as {kind})::varchar"
