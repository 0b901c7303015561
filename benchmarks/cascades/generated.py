"""Writes a random pipeline, and notes the mistakes that could be made in each of its steps."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import cycle, product

from benchmarks.cascades import generated_sources as sources
from benchmarks.cascades.formulas import FORMULAS, derive
from benchmarks.cascades.pipelines import Edit, Mart, Pipeline, code_path
from headwater.api.template import write_project

MIN_DEPTH = 6
PREFIXES = ("net", "gross", "base", "booked", "billed", "rated", "planned")
NOUNS = ("value", "cost", "load", "effort", "fee", "score", "credit")
JOB = """from pyspark.sql import functions as F

from headwater.spark import job


@job({settings})
def {name}({frame}):
    return {frame}.{call}(
{lines}
    )
"""


@dataclass(frozen=True)
class Table:
    name: str
    keys: tuple
    # The usual size of each measure.
    sizes: dict
    # The fewest steps from any source.
    depth: int = 0

    @property
    def daily(self):
        return "_day" in self.keys

    def ref(self, method=""):
        schema, name = self.name.split(".")
        call = f"source('clean', '{name}')" if schema == "clean" else f"ref('{name}')"
        return f"{{{{ {call}{method} }}}}"


def write(root, rng, variant):
    """Write the project with all its deliveries. The first variant has two sources, and the others three."""
    write_project(root, example=False)
    first_day = date(2024, 1, 1) + timedelta(rng.randrange(300))
    names = ["orders", "stores", "visits"][: 3 if variant else 2]
    feeds = sources.write(root, rng, first_day, names)
    steps = _Steps(root, rng)

    orders = _raw("orders", "_day", "id", "store", "channel")
    for name in ["orders", "orders_priced", "orders_rated"][: rng.randint(1, 3)]:
        orders = steps.rows(f"clean.{name}", orders)
    for name in ["stg_orders", "int_orders"][: rng.randint(1, 2)]:
        orders = steps.rows(f"staging.{name}", orders)
    stores = steps.rows("staging.stg_stores", steps.rows("clean.stores", _raw("stores", "store", "region")))
    orders = steps.rows("marts.sales", orders, joined=stores)
    visits = None
    if "visits" in names:
        visits = steps.rows("clean.visits", _raw("visits", "_day", "store", "channel"))
        visits = steps.rows("staging.stg_traffic", steps.means("clean.traffic", visits))
    orders = steps.rows("marts.sales_enriched", orders, joined=visits)
    if rng.random() < 0.5:
        orders = steps.rows("marts.sales_final", orders)

    by_store = steps.totals("marts.store_daily", orders, ("_day", "store", "region", "channel"))
    branches = [steps.totals(f"marts.{key}_daily", by_store, ("_day", key)) for key in ("region", "channel")]
    rng.shuffle(branches)
    steps.rolling("marts.trailing", branches[0])
    steps.shares("marts.store_shares", by_store, rng.choice(branches))
    steps.totals("marts.to_date", branches[1], branches[1].keys[1:])
    label = f"generated {variant + 1}"
    return Pipeline(label, sources.NAME, first_day, feeds, steps.faults, steps.harmless, steps.marts)


def _raw(name, *keys):
    return Table(f"raw.{name}", keys, {column: size for column, (size, _) in sources.MEASURES[name].items()})


def _daily(**meta):
    return (
        "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='_day',\n"
        f"    batch_size='day', begin='2024-01-01', meta={ {'independent_days': True} | meta!r}) }}}}\n\n"
    )


class _Steps:
    def __init__(self, root, rng):
        self.root, self.rng = root, rng
        self.faults, self.harmless, self.marts = [], [], []
        self.formulas = cycle(rng.sample(FORMULAS, len(FORMULAS)))
        self.names = ["_".join(words) for words in product(PREFIXES, NOUNS)]
        rng.shuffle(self.names)

    def rows(self, name, base, joined=None):
        """A step that keeps its input's rows, derives a column or two, and may look others up."""
        spark = name.startswith("clean.")
        looked_up = joined.sizes if joined else {}
        sizes, derived = self._derive(name, base.sizes, looked_up, spark)
        new_keys = [key for key in joined.keys if key not in base.keys] if joined else []
        depth = 1 + min(table.depth for table in (base, joined) if table)
        table = Table(name, (*base.keys, *new_keys), sizes, depth)
        kept = [column for column in sizes if column not in derived]
        formulas = [column.line for column in derived.values()]
        measure = self.rng.choice([column for column, size in base.sizes.items() if size])
        limit = f"{base.sizes[measure] * self.rng.choice([0.8, 1, 1.3]):.2g}"
        if spark:
            self._job(table, base, "select", [f'"{column}"' for column in (*table.keys, *kept)] + formulas)
            old, new = ".select(", f'.where(F.col("{measure}") < {limit}).select('
            extra = f'.select(\n        (F.col("{measure}") > {limit}).alias("is_large"),'
            self.harmless.append(Edit("new column", name, old, extra))
        else:
            old = f"from {base.ref()} as base"
            if joined:
                fed = [column for column, made in derived.items() if looked_up.keys() & made.reads]
                old += self._join(name, base, joined, (*new_keys, *(c for c in looked_up if c in kept), *fed))
            new = f"{old}\nwhere {measure} < {limit}"
            config = "{{ config(event_time='_day') }}\n\n" if name.startswith("staging.") else _daily()
            columns = [*(f"base.{key}" for key in base.keys), *new_keys, *kept, *formulas]
            self._model(table, config if table.daily else "", columns, old)
            self.harmless.append(
                Edit("new column", name, "\nfrom ", f",\n    {measure} > {limit} as is_big\nfrom ")
            )
        self.faults.append(Edit("added filter", name, old, new))
        return table

    def means(self, name, base):
        lines = {column: f'F.avg("{column}").alias("mean_{column}")' for column in base.sizes}
        table = Table(name, base.keys, {f"mean_{c}": size for c, size in base.sizes.items()}, base.depth + 1)
        self._job(table, base, f"groupBy{base.keys!r}.agg", lines.values())
        column, other = self.rng.sample(list(lines), 2)
        self.faults.append(
            Edit("wrong column", name, f'avg("{column}")', f'avg("{other}")', (f"mean_{column}",))
        )
        return table

    def totals(self, name, base, keys):
        sums = {c if "orders" in base.sizes else f"total_{c}": f"sum({c})" for c in base.sizes}
        sums.setdefault("orders", "count(*)")
        table = Table(name, keys, dict.fromkeys(sums), base.depth + 1)
        columns = [*keys, *(f"{total}::double as {column}" for column, total in sums.items())]
        self._model(table, _daily() if table.daily else "", columns, f"from {base.ref()}\ngroup by all")
        self.harmless.append(Edit("equivalent rewrite", name, "group by all", f"group by {', '.join(keys)}"))
        if table.depth < MIN_DEPTH:
            column, other = self.rng.sample([column for column in sums if column != "orders"], 2)
            self.faults.append(Edit("wrong column", name, sums[column], sums[other], (column,)))
            self.faults.append(
                Edit("wrong constant", name, sums[column], f"({sums[column]} / 100)", (column,))
            )
        self._may_show(table)
        return table

    def rolling(self, name, base):
        back = self.rng.randint(4, 6)
        sums = {f"{column}_{back + 1}_days": f"sum({column}) over recent" for column in base.sizes}
        table = Table(name, base.keys, dict.fromkeys(sums), base.depth + 1)
        frame = f"range between interval {back} days preceding and current row"
        rest = f"from {base.ref('.render()')}\nwindow recent as (partition by {base.keys[1]} order by _day {frame})"
        columns = [*base.keys, *(f"{total} as {column}" for column, total in sums.items())]
        self._model(table, _daily(lookback_days=back), columns, rest)
        self._may_show(table, windows=tuple(sums))

    def shares(self, name, parts, wholes):
        """Joins a table to its own totals, so that a fault arrives by two paths."""
        chosen = self.rng.sample(list(parts.sizes), 3)
        lines = [f"parts.{c} / nullif(wholes.{c}, 0) as share_of_{c}" for c in chosen]
        table = Table(name, parts.keys, {}, parts.depth + 1)
        rest = f"from {parts.ref()} as parts\nleft join {wholes.ref()} as wholes using ({', '.join(wholes.keys)})"
        self._model(table, _daily(), [*(f"parts.{key}" for key in parts.keys), *lines], rest)
        self._may_show(table)

    def _derive(self, table, own, looked_up, spark):
        """Returns the step's measures, and how the new ones are made. One may take its first input's place."""
        inputs, derived = own | looked_up, {}
        sizes = dict(inputs)
        usable = [c for c, size in looked_up.items() if size] or [c for c, size in own.items() if size]
        for first in self.rng.sample(usable, self.rng.randint(1, 2)):
            name = self.names.pop()
            made = derived[name] = derive(self.rng, next(self.formulas), name, first, inputs, spark)
            sizes[name] = made.size
            if made.size and self.rng.random() < 0.7:
                del sizes[first]
            self.faults += (Edit(kind, table, made.line, new, (name,)) for kind, new in made.mistakes.items())
            self.harmless.append(Edit("equivalent rewrite", table, made.line, made.rewritten))
        return sizes, derived

    def _join(self, table, base, joined, columns):
        on = " and ".join(f"other.{key} = base.{key}" for key in joined.keys if key in base.keys)
        store = "other.store = base.store"
        self.faults.append(Edit("broken join", table, store, "other.store = lower(base.store)", columns))
        self.faults.append(Edit("broken join", table, store, f"{store} and other.store > 'S105'", columns))
        if joined.daily:
            self.faults.append(Edit("fan-out", table, " and other.channel = base.channel", ""))
        else:
            self.faults.append(Edit("fan-out", table, store, "other.store in (base.store, 'S101')"))
        return f"\nleft join {joined.ref()} as other on {on}"

    def _may_show(self, table, windows=()):
        if table.depth >= MIN_DEPTH:
            key = tuple(key for key in table.keys if key != "_day")
            self.marts.append(Mart(table.name, key, not table.daily, windows))

    def _job(self, table, base, call, lines):
        text = JOB.format(
            settings="independent_days=True" if table.daily else "",
            name=table.name.split(".")[1],
            frame=base.name.replace(".", "_"),
            call=call,
            lines="\n".join(f"        {line}," for line in lines),
        )
        self._write(table, text)
        self.harmless.append(Edit("comment", table.name, "@job(", "# Finance reads this.\n@job("))
        self.harmless.append(Edit("reformat", table.name, ",\n    )", ")"))

    def _model(self, table, config, columns, rest):
        self._write(table, f"{config}select\n    " + ",\n    ".join(columns) + f"\n{rest}\n")
        self.harmless.append(Edit("comment", table.name, "select\n", "-- Finance reads this.\nselect\n"))
        self.harmless.append(Edit("reformat", table.name, "select\n    ", "SELECT "))

    def _write(self, table, text):
        path = self.root / code_path(table.name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
