"""The point-in-time join."""

import re
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from headwater.extensions.features.instants import in_utc
from headwater.extensions.features.keys import keys, moments
from headwater.extensions.features.lookup import Lookup, microseconds
from headwater.extensions.features.timelines import EVENT, FROM, UNTIL, View, after, asked_at, instant
from headwater.extensions.features.views import output_names
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.query import define, reading
from headwater.project.errors import UsageError
from headwater.project.features import is_time

# Up to this many requests, it is faster to read only the entities that they ask for.
_FEW_REQUESTS = 20_000
_ROUNDED_TO = re.compile(r"DECIMAL\(.*\)|UBIGINT|U?HUGEINT")
_INSTANT = pa.timestamp("us", "UTC")


def join(draft: Draft, views: Sequence[View], requests: pa.Table, at: str) -> pa.Table:
    """Return the requests in order, each with the features that held at its time, or nulls if none did."""
    with reading(draft.lake) as connection:
        return beside(requests, features_of(connection, draft, views, requests, at))


def beside(left: pa.Table, right: pa.Table) -> pa.Table:
    return pa.table([*left.columns, *right.columns], names=[*left.column_names, *right.column_names])


def features_of(
    connection: duck.Connection, draft: Draft, views: Sequence[View], requests: pa.Table, at: str
) -> pa.Table:
    """Return only the feature columns, one row for each request. Of the requests, only keys and times are read."""
    lowered = [name.lower() for name in requests.column_names]
    if repeated := next((name for name in lowered if lowered.count(name) > 1), None):
        raise UsageError(f"The requests have two columns named '{repeated}'.")
    names = output_names(views, requests.column_names)
    if len({*lowered, *map(str.lower, names.values())}) < len(lowered) + len(names):
        raise UsageError("Two columns would have one name, even with their model's before it. Rename one.")
    times = _instants(connection, moments(requests, at, views[0].timezone), views[0].timezone)
    columns: dict[str, pa.ChunkedArray] = {}
    define(connection, draft.relations([view.name for view in views]))
    for view in views:
        found = _of_view(connection, view, requests, times)
        columns |= {names[view.name, name]: found[name] for name in view.features}
    return pa.table({name: in_utc(column) for name, column in columns.items()})


def _of_view(connection: duck.Connection, view: View, requests: pa.Table, times: pa.ChunkedArray) -> pa.Table:
    """Return one view's features for each request. `times` must be UTC timestamps."""
    asked = {
        f"k{n}": _comparable(
            connection, keys(requests, name, kind, view.name, view.timezone), kind, view.timezone
        )
        for n, (name, kind) in enumerate(view.entity.items())
    }
    own = [_as_key(duck.quote(name), kind, view.timezone) for name, kind in view.entity.items()]
    rows = f"from {duck.quote_table(view.name)} where {_within_reach(view, times)}"
    if requests.num_rows <= _FEW_REQUESTS:
        connection.register("asked", pa.table(asked))
        rows += f" and ({', '.join(own)}) in (select ({', '.join(asked)}) from asked)"
    selected = [*own, EVENT, FROM, UNTIL, *map(duck.quote, view.features)]
    # Most views have no ties or late corrections, so the costlier timeline is computed only if they do.
    for entries, is_settled in ((view.usable(rows), False), (view.timeline(rows), True)):
        found = connection.sql(f"select {', '.join(selected)} from ({entries})").to_arrow_table()
        *entity, events, starts, ends = found.columns[: len(own) + 3]
        features = pa.table(found.columns[len(own) + 3 :], names=list(view.features))
        if not found.num_rows:
            return features.take(pa.nulls(requests.num_rows, pa.int64()))
        lookup = Lookup(entity, starts, list(asked.values()), times)
        if is_settled or lookup.is_orderly(events):
            break
    places, holds = lookup.entries()
    if view.spec.ttl:
        holds &= microseconds(times) <= microseconds(ends)[places]
    return features.take(pa.array(places, mask=~holds))


def _instants(
    connection: duck.Connection,
    times: pa.ChunkedArray,
    timezone: str,
    read: Callable[[str, str, str], str] = asked_at,
) -> pa.ChunkedArray:
    if (times := in_utc(times)).type == _INSTANT:
        return times
    connection.register("given", pa.table({"moment": times}))
    moment = read("moment", duck.columns_of(connection, "from given")["moment"], timezone)
    return connection.sql(f"select {moment} from given").to_arrow_table()[0]


def _comparable(
    connection: duck.Connection, values: pa.ChunkedArray, kind: str, timezone: str
) -> pa.ChunkedArray:
    """Return request keys in a form that compares with the view's. One too large or too precise matches nothing."""
    if is_time(kind):
        return _instants(connection, values, timezone, instant).cast(pa.int64())
    if kind == "VARCHAR":
        return values.cast(pa.string())
    connection.register("given", pa.table({"k": values}))
    key = f"try_cast(k as {kind})"
    if _ROUNDED_TO.fullmatch(kind):
        # A cast rounds. Through text, since a wide number's own cast to a double is not the nearest.
        key = f"case when try_cast(k::varchar as double) = {key}::varchar::double then {key} end"
    return connection.sql(f"select {_as_key(key, kind, timezone)} from given").to_arrow_table()[0]


def _as_key(value: str, kind: str, timezone: str) -> str:
    if is_time(kind):
        return f"epoch_us({instant(value, kind, timezone)})"
    if kind in ("FLOAT", "DOUBLE"):
        return f"({value} + 0)::varchar"  # -0.0 is 0.0
    return value if kind in ("VARCHAR", "INTEGER", "BIGINT") else f"{value}::varchar"


def _within_reach(view: View, times: pa.ChunkedArray) -> str:
    """Return a SQL condition for the events that some request can use.

    Later events are not yet usable, and one that has expired for every request can only hide older ones.
    """
    first, last = pc.min_max(times.cast(pa.int64())).as_py().values()
    if last is None:
        return "false"
    event, lifetime = view.instants[0], view.spec.lifetime
    earliest = (
        after(f"make_timestamptz({first})", -int(lifetime.total_seconds())) if lifetime else "'-infinity'"
    )
    return f"{event} between {earliest} and make_timestamptz({last})"
