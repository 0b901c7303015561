"""Generated projects. Every table has the columns `_day`, `id` and one value, so any can read any other.

Some have a spare column too, which nothing reads.
"""

from dataclasses import dataclass, field

from tests.library.workspace import at_most, daily

LIMIT = 1000
TYPES = ("integer", "bigint", "double", "decimal(12,2)")
UNLEARNED = "meta={'learned': 'off'}"  # a few rows a day are no pattern
CONFIGS = {
    "view": "materialized='view', event_time='_day'",
    "plain_view": "materialized='view'",
    "whole": "materialized='table'",
    "cumulative": "materialized='incremental', on_schema_change='sync_all_columns'",
}

JOBS = ("job", "job_by_id", "job_union", "job_priced")
VIEWS = ("view", "view_running", "view_union")
DAILY = ("daily", "daily_window", "daily_priced")
KINDS = (*JOBS, *VIEWS, *DAILY, "whole", "cumulative")

# {v} and {w} are the values of the first and second input, and {out} writes an expression as the table's own.
BODIES = {
    "job": "{a}.select('_day', 'id', out(F.col('{v}')))",
    "job_by_id": "{a}.groupBy('id').agg(F.max('_day').alias('_day'), out(F.sum('{v}')))",
    "job_union": "{a}.select('_day', 'id', out(F.col('{v}'))).union({b}.select('_day', 'id', out(F.col('{w}'))))",
    "job_priced": "{a}.crossJoin({b}.agg(F.sum('{w}').alias('rate'))).select('_day', 'id', out(F.col('{v}') + F.col('rate')))",
    "view": "select _day, id, {out[v]} from {a}",
    "view_running": "select _day, id, {out[running]} from {a}",
    "view_union": "select _day, id, {out[v]} from {a} union all select _day, id, {out[w]} from {b}",
    "daily": "select _day, id, {out[sum]} from {a} group by all",
    "daily_window": "select _day, id, {out[window]} from {a}",
    "daily_priced": "select _day, id, {out[priced]} from {a}",
    "whole": "select max(_day) as _day, id, {out[sum]} from {a} group by id",
    "cumulative": "select _day, id, {out[v]} from {a} {{% if is_incremental() %}} "
    "where _day > (select coalesce(max(_day), '2000-01-01') from {{{{ this }}}}) {{% endif %}}",
}


@dataclass
class Table:
    name: str
    kind: str  # a source's `load`, or one of KINDS
    inputs: tuple = ()
    pipeline: str = ""  # of a source
    column: str = "amount"
    type: str = ""  # to cast to, if any
    plus: int = 0  # what its code adds to the value
    spare: int = 0  # the value of a job's or a model's spare column, which it lacks while this is 0
    is_checked: bool = False
    is_dated: bool = True  # of a snapshot
    earlier_code: set = field(default_factory=set)  # the values that `plus` has had

    @property
    def is_source(self):
        return not self.inputs

    @property
    def short(self):
        return self.name.partition(".")[2]

    @property
    def roots(self):
        return {root.name: root for table in self.inputs for root in table.roots.values()} or {
            self.name: self
        }

    @property
    def is_daily(self):
        """Whether each day has rows of its own, which later days leave alone."""
        if self.kind in JOBS:
            return any(root.kind == "daily" for root in self.roots.values())
        if self.kind in VIEWS:
            return self.kind != "view_running" and all(table.is_daily for table in self.inputs)
        return self.kind in DAILY

    @property
    def has_event_time(self):
        """A view has it, rightly or not, wherever Headwater accepts it."""
        return any(table.has_event_time for table in self.inputs) if self.kind in VIEWS else self.is_daily

    def write(self, shop):
        if self.is_source:
            self._write_contract(shop)
        elif self.kind in JOBS:
            self._write_job(shop)
        else:
            self._write_model(shop)
        if self.is_checked:
            shop.suite(self.name, at_most(self.column, LIMIT))

    def _write_contract(self, shop):
        value = {"type": self.type or "bigint", "aliases": ["amount"]}
        path = {} if self.is_dated else {"path": f"landing/{self.short}.csv"}
        shop.source(
            self.short,
            {"id": "bigint", self.column: value, **({} if self.kind == "snapshot" else {"spare": "bigint"})},
            self.pipeline,
            load=self.kind,
            key=["id"],
            learned="off",
            **path,
        )

    def _write_job(self, shop):
        names = [table.name.replace(".", "_") for table in self.inputs]
        cast = f".cast('{self.type}')" if self.type else ""
        body = BODIES[self.kind].format(
            a=names[0], b=names[-1], v=self.inputs[0].column, w=self.inputs[-1].column
        )
        out = f"out = lambda value: (value + {self.plus}){cast}.alias('{self.column}')"
        if self.is_daily and self.kind == "job_union" and not all(table.is_daily for table in self.inputs):
            names, body = [*names, "day"], f"{body}.where(F.col('_day') == F.lit(day))"
        body += f".withColumn('spare', F.lit({self.spare}))" * bool(self.spare)
        shop.job(self.short, ", ".join(names), f"{out}\nreturn {body}", learned="off")

    def _write_model(self, shop):
        v, w = self.inputs[0].column, self.inputs[-1].column
        a, b = (
            _reference(table, whole=self.kind == "daily_window")
            for table in (self.inputs[0], self.inputs[-1])
        )
        values = {
            "v": v,
            "w": w,
            "sum": f"sum({v})",
            "running": f"sum({v}) over (order by _day)",
            "window": f"sum({v}) over (order by _day range interval 1 day preceding)",
            "priced": f"{v} + (select coalesce(sum({w}), 0) from {b})",
        }
        cast = f"::{self.type}" if self.type else ""
        spare = f", {self.spare} as spare" * bool(self.spare)
        out = {
            name: f"({value} + {self.plus}){cast} as {self.column}{spare}" for name, value in values.items()
        }
        sql = BODIES[self.kind].format(a=a, b=b, out=out)
        if self.kind not in DAILY:
            kind = self.kind if self.kind not in VIEWS else "view" if self.has_event_time else "plain_view"
            shop.model(self.name, f"{{{{ config({CONFIGS[kind]}, {UNLEARNED}) }}}} {sql}")
            return
        if not self.inputs[0].is_daily:  # it is given rows of every day
            sql = f"from ({sql}) where _day = '{{{{ model.batch.event_time_start.date() }}}}'"
        window = {"lookback_days": 1} if self.kind == "daily_window" else {}
        shop.model(self.name, daily(learned="off", **window) + sql)


def _reference(table, *, whole):
    schema = table.name.partition(".")[0]
    call = f"source('{schema}', '{table.short}')" if schema in ("raw", "clean") else f"ref('{table.short}')"
    return f"{{{{ {call}{'.render()' * whole} }}}}"


def generate(random):
    """Two pipelines, and four to six tables over them, in the order in which they are built."""
    orders = Table("raw.orders", random.choice(["daily", "daily", "merge"]), pipeline="shop")
    refunds = Table("raw.refunds", random.choice(["daily", "daily", "merge"]), pipeline="support")
    rates = Table("raw.rates", "snapshot", pipeline="shop", is_dated=random.random() < 0.5)
    tables = [orders, refunds]
    for number, kind in enumerate(
        sorted(random.choices(KINDS, k=random.randint(4, 6)), key=lambda k: k not in JOBS)
    ):
        # A day's rows of a whole table depend on when it is read, so it serves days only as a dimension.
        readable = [table for table in tables if kind == "whole" or table.kind != "whole"]
        inputs = random.sample(readable, 2 if kind.endswith("union") else 1)
        if kind.endswith("priced"):
            inputs.append(random.choice([rates, *(table for table in tables if table.kind == "whole")]))
        schema = "clean" if kind in JOBS else "staging" if kind in VIEWS else "marts"
        tables.append(Table(f"{schema}.t{number}", kind, tuple(inputs)))
    for table in tables:
        table.is_checked = random.random() < 0.35
    return [rates, *tables]
