"""Generated projects of daily models, described apart from the tool that runs them."""

from dataclasses import dataclass
from datetime import date
from random import Random

FIRST = date(2024, 1, 1)


@dataclass(frozen=True)
class Model:
    """A daily model. Its SQL names each input as {table}, and keeps `_day`."""

    sql: str
    not_null: str


@dataclass(frozen=True)
class Source:
    """A daily feed. Each column is a type, and SQL over the row's number `n`."""

    rows: int
    columns: dict[str, tuple[str, str]]

    def query(self, day):
        first = (day - FIRST).days * self.rows
        values = ", ".join(f"({sql})::{kind} as {name}" for name, (kind, sql) in self.columns.items())
        return f"select {values} from range({first}, {first + self.rows}) t(n)"


@dataclass(frozen=True)
class Project:
    sources: dict[str, Source]
    models: dict[str, Model]


def chains():
    """100 models in ten chains, over one feed of 600 rows a day."""
    orders = {
        "order_id": ("bigint", "n"),
        "customer": ("bigint", "hash(n, 1) % 200"),
        "store": ("text", "['north', 'east', 'south', 'west'][1 + (hash(n, 2) % 4)::int]"),
        "amount": ("bigint", "100 + hash(n, 3) % 9000"),
    }
    models = {}
    for chain in range(10):
        for link in range(10):
            parent = f"chain_{chain}_{link - 1}" if link else "orders"
            sql = f"select _day, order_id, customer, store, amount + {1 + chain} as amount from {{{parent}}}"
            models[f"chain_{chain}_{link}"] = Model(sql, "order_id")
    return Project({"orders": Source(600, orders)}, models)


def wide_joins():
    """300 models in five layers, each a join of two or three tables of 30 columns, over three feeds of 1,000 rows a day.

    The last layer is of totals by region.
    """
    random, measures = Random(0), [f"m{n}" for n in range(24)]
    sources = {}
    for seed, name in enumerate(("sales", "returns", "visits")):
        columns = {
            "id": ("bigint", "n"),
            "region": ("text", f"['emea', 'apac', 'amer', 'anz'][1 + (hash(n, {seed}, 'r') % 4)::int]"),
            "channel": ("text", f"['web', 'shop', 'phone'][1 + (hash(n, {seed}, 'c') % 3)::int]"),
            "is_new": ("boolean", f"hash(n, {seed}, 'n') % 5 = 0"),
            "amount": ("bigint", f"100 + hash(n, {seed}, 'a') % 9000"),
        }
        columns |= {m: ("double", f"hash(n, {seed}, '{m}') % 100000 / 100") for m in measures}
        sources[name] = Source(1000, columns)
    models, above = {}, list(sources)
    for layer in range(5):
        for n in range(60):
            parents = dict(zip("abc", random.sample(above, random.choice((2, 3))), strict=False))
            joins = " ".join(
                f"left join {{{name}}} {alias} on {alias}.id = a.id and {alias}._day = a._day"
                for alias, name in list(parents.items())[1:]
            )
            taken = {m: f"{random.choice(list(parents))}.{random.choice(measures)}" for m in measures}
            taken |= {m: f"{taken[m]} + coalesce(b.{m}, 0)" for m in random.sample(measures, 4)}
            if layer < 4:
                head = "a._day, a.id, a.region, b.channel, a.is_new, a.amount + b.amount as amount"
                body, tail, key = (f"{sql} as {m}" for m, sql in taken.items()), "", "id"
            else:
                head = "a._day, a.region, sum(b.amount)::bigint as amount"
                body = (f"avg({sql}) as {m}" for m, sql in taken.items())
                tail, key = "group by a._day, a.region", "region"
            sql = f"select {head}, {', '.join(body)} from {{{parents['a']}}} a {joins} {tail}"
            models[f"layer_{layer}_{n}"] = Model(sql, key)
        above = list(models)[-60:]
    return Project(sources, models)
