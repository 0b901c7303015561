"""The point-in-time rule: which of a feature view's rows is valid at a given moment."""

from dataclasses import dataclass

from headwater.lake.duck import literal, quote
from headwater.project.features import FeatureSpec

# What a timeline has besides the entity and the features. All are instants.
EVENT, FROM, UNTIL = "__event", "__from", "__until"
_KNOWN = "__known"


@dataclass(frozen=True)
class View:
    """A feature view's spec with its table's columns. It makes the SQL that applies the point-in-time rule."""

    name: str
    spec: FeatureSpec
    columns: dict[str, str]  # all of its table's, with DuckDB's types
    timezone: str  # of dates, and of times with no offset
    withheld: tuple[str, ...] = ()  # the features that the online store must neither hold nor serve

    @property
    def features(self) -> dict[str, str]:
        return self.spec.features(self.columns)

    @property
    def entity(self) -> dict[str, str]:
        """The entity's columns and their types, as the table spells them."""
        return dict(self.column(name) for name in self.spec.entity)

    @property
    def instants(self) -> list[str]:
        """SQL for a row's event time and, if it has one, for when it was known."""
        return [instant(quote(name), kind, self.timezone) for name, kind in map(self.column, self.spec.times)]

    def usable(self, rows: str) -> str:
        """Return a query for those of `rows` that have an entity and times, with EVENT, FROM and UNTIL added.

        A row can be used FROM its event time, or from when it was known if that is later. It cannot after UNTIL,
        which is null if there is no TTL.
        """
        event, *known = self.instants
        present = " and ".join(f"{quote(name)} is not null" for name in (*self.entity, *self.spec.times))
        lifetime = self.spec.lifetime
        times = {
            EVENT: event,
            FROM: f"greatest({event}, {known[0]})" if known else event,
            UNTIL: after(event, int(lifetime.total_seconds())) if lifetime else "null::timestamptz",
            **({_KNOWN: known[0]} if known else {}),
        }
        columns = [*map(quote, self.entity), *(f"{value} as {name}" for name, value in times.items())]
        return f"select {', '.join([*columns, *map(quote, self.features)])} from ({rows}) where {present}"

    def timeline(self, rows: str) -> str:
        """Return a query for the usable rows that win at some moment. Each is valid until its entity's next.

        Of those that can be used at a moment, the latest event wins, then the latest known, then the greatest values.
        """
        entity, features = (", ".join(map(quote, names)) for names in (self.entity, self.features))
        order = ", ".join([FROM, *([EVENT, _KNOWN] if self.spec.known_at else [])])
        wins = [f"lead({FROM}) over earlier is distinct from {FROM}"]
        wins += [f"{EVENT} = max({EVENT}) over earlier"] if self.spec.known_at else []
        return (
            f"select {entity}, {EVENT}, {FROM}, {UNTIL}, {features} from ({self.usable(rows)}) "
            f"window earlier as (partition by {entity} order by {order}, {features} rows unbounded preceding) "
            f"qualify {' and '.join(wins)}"
        )

    def served(self, feature: str, entry: str, moment: str) -> str:
        """Return SQL for a feature's value at a moment, given the last timeline entry by then, or null past the TTL.

        The feature's name is bare, so DuckDB refuses one that the other side of a join has too.
        """
        value = quote(feature)
        return f"case when {moment} <= {entry}.{UNTIL} then {value} end" if self.spec.ttl else value

    def column(self, name: str) -> tuple[str, str]:
        return next(item for item in self.columns.items() if item[0].lower() == name.lower())


def instant(value: str, kind: str, timezone: str) -> str:
    """Return SQL for a date or a local time as an instant.

    A date means its first moment. A time that a clock change makes ambiguous means the later instant.
    """
    if kind == "TIMESTAMP WITH TIME ZONE":
        return value
    naive = f"{value}::timestamp"
    # Going through a zone's rules costs more than the join does.
    return (
        f"make_timestamptz(epoch_us({naive}))"
        if timezone == "UTC"
        else f"timezone({literal(timezone)}, {naive})"
    )


def asked_at(value: str, kind: str, timezone: str) -> str:
    """Return SQL for a request's time as an instant.

    Unlike `instant`, an ambiguous time means the earlier one, so that a request never gets a row from after it.
    """
    if timezone == "UTC" or kind in ("DATE", "TIMESTAMP WITH TIME ZONE"):
        return instant(value, kind, timezone)
    zone, naive = literal(timezone), f"{value}::timestamp"
    # By the offsets of the day before, the day itself and the day after. A skipped time is none of them.
    own = instant(value, kind, timezone)
    before, following = (after(f"timezone({zone}, {naive} + to_days({n}))", -n * 86_400) for n in (-1, 1))
    fitting = " ".join(f"when timezone({zone}, {each}) = {naive} then {each}" for each in (before, own))
    return f"case {fitting} else {following} end"


def after(moment: str, seconds: int) -> str:
    return f"make_timestamptz(epoch_us({moment}) + {seconds * 10**6})"
