"""Generated projects of daily models, described apart from the tool that runs them."""

from dataclasses import dataclass
from datetime import date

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
