"""Queries that know their own SQL, and can work out their rows and each row's records one by one.

Every relation has the columns k and v. A row here is (k, v, records).
"""

from dataclasses import dataclass
from itertools import count

from hypothesis import strategies as st

TABLES = [f"t{n}" for n in range(4)]
# Each table has a file for each of six days. A query reads it through one of these, which keeps these days.
FILTERS = {
    **{f"_day = date '2024-01-0{n}'": (n,) for n in range(1, 7)},
    "_day > date '2024-01-04'": (5, 6),
    "_day in (date '2024-01-02', date '2024-01-04')": (2, 4),
    "_day between date '2024-01-03' and date '2024-01-04'": (3, 4),
    "day(_day) % 3 = 0": (3, 6),
}


def total(values):
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def merged(rows):
    return frozenset().union(*(row[2] for row in rows))


def groups(rows, key):
    return [[row for row in rows if key(row) == value] for value in dict.fromkeys(map(key, rows))]


def matching(row, others):
    return [other for other in others if row[0] is not None and other[0] == row[0]]


def join(left, right, keep_left=False, keep_right=False):
    rows = [(a[0], total([a[1], b[1]]), a[2] | b[2]) for a in left for b in matching(a, right)]
    rows += [a for a in left if keep_left and not matching(a, right)]
    return rows + [b for b in right if keep_right and not matching(b, left)]


def semi(left, right):
    return [(*a[:2], a[2] | merged(matching(a, right))) for a in left if matching(a, right)]


def distinct(rows):
    return [(*same[0][:2], merged(same)) for same in groups(rows, lambda row: row[:2])]


def window(rows, is_in_frame, value):
    frames = ([other for other in rows if other[0] == row[0] and is_in_frame(row, other)] for row in rows)
    return [(row[0], value(row, frame), merged(frame)) for row, frame in zip(rows, frames, strict=True)]


def summed(row, frame):
    return total(other[1] for other in frame)


def not_after(row, other):
    """Nulls sort last."""
    return row[1] is None or (other[1] is not None and other[1] <= row[1])


def near(row, other):
    return row[1] == other[1] if None in (row[1], other[1]) else row[1] - 1 <= other[1] <= row[1]


def least(rows):
    firsts = (row for row in rows if all(not_after(other, row) for other in rows if other[0] == row[0]))
    return [(*row[:2], merged(other for other in rows if other[:2] == row[:2])) for row in firsts]


def values(rows):
    return {row[:2] for row in rows}


SUM = "if(a.v is null and b.v is null, null, coalesce(a.v, 0) + coalesce(b.v, 0)) as v"
UNARY = {
    "select * from {} where v > 1": lambda rows: [row for row in rows if (row[1] or 0) > 1],
    "select v as k, k as v from {}": lambda rows: [(v, k, records) for k, v, records in rows],
    "select distinct k, v from {}": distinct,
    "select k, sum(v)::bigint as v from {} group by all": lambda rows: [
        (own[0][0], summed(None, own), merged(own)) for own in groups(rows, lambda row: row[0])
    ],
    "select k, count(*) as v from {} group by 1 having count(*) > 1": lambda rows: [
        (own[0][0], len(own), merged(own)) for own in groups(rows, lambda row: row[0]) if len(own) > 1
    ],
    "select * from {} qualify rank() over (partition by k order by v) = 1": least,
}
# Their rows rest on others whose own values the same records need not give again.
WINDOWS = {
    "select k, (sum(v) over (partition by k))::bigint as v from {}": lambda rows: window(
        rows, lambda *_: True, summed
    ),
    "select k, (sum(v) over w)::bigint as v from {} window w as (partition by k order by v)": lambda rows: (
        window(rows, not_after, summed)
    ),
    "select k, count(*) over (partition by k order by v range between 1 preceding and current row) as v from {}": (
        lambda rows: window(rows, near, lambda row, frame: len(frame))
    ),
    "select 0::bigint as k, count(*) as v from {}": lambda rows: [(0, len(rows), merged(rows))],
}
BINARY = {
    f"select a.k, {SUM} from {{}} a join {{}} b on a.k = b.k": join,
    f"select k, {SUM} from {{}} a left join {{}} b using (k)": lambda a, b: join(a, b, True),
    f"select k, {SUM} from {{}} a full join {{}} b using (k)": lambda a, b: join(a, b, True, True),
    "select a.* from {} a semi join {} b using (k)": semi,
    "select * from {} where k in (select k from {})": semi,
    "select * from {} a where exists (select 1 from {} b where b.k = a.k)": semi,
    "select * from {} a anti join {} b on a.k = b.k": lambda a, b: [row for row in a if not matching(row, b)],
    "select * from {} a where not exists (from {} b where b.k = a.k)": lambda a, b: [
        row for row in a if not matching(row, b)
    ],
    "select k, (select count(*) from {1} b where b.k = a.k) as v from {0} a": lambda a, b: [
        (row[0], len(matching(row, b)), row[2] | merged(matching(row, b))) for row in a
    ],
    "from {} union all from {}": lambda a, b: a + b,
    "select k, v from {} union all by name select v, k from {}": lambda a, b: a + b,
    "from {} union from {}": lambda a, b: distinct(a + b),
    "from {} intersect from {}": lambda a, b: [
        row for row in distinct(a + b) if row[:2] in values(a) & values(b)
    ],
    "from {} except from {}": lambda a, b: [row for row in distinct(a) if row[:2] not in values(b)],
}
OPERATIONS = UNARY | WINDOWS | BINARY


@dataclass(frozen=True)
class Query:
    template: str | None = None  # None reads a table
    inputs: tuple = ()
    as_cte: bool = False
    where: str = "true"  # of one that reads a table

    def sql(self, tables, names=None):
        names = names or count()
        if self.template is None:
            return f"select k, v from raw.{next(tables)} where {self.where}"
        inner = [query.sql(tables, names) for query in self.inputs]
        if not self.as_cte:
            return self.template.format(*(f"({sql})" for sql in inner))
        named = {f"c{next(names)}": sql for sql in inner}
        return f"with {', '.join(f'{name} as ({sql})' for name, sql in named.items())} {self.template.format(*named)}"

    def rows(self, tables, data):
        if self.template is None:
            table = next(tables)
            return [row for n in FILTERS[self.where] for row in data[n][table]]
        return OPERATIONS[self.template](*(query.rows(tables, data) for query in self.inputs))

    @property
    def is_reproducible(self):
        """Not if a table is read twice, since one reading's records then turn up in the other."""
        below = list(self._below())
        return sum(q.template is None for q in below) <= len(TABLES) and not any(
            q.template in WINDOWS for q in below
        )

    def _below(self):
        for query in self.inputs:
            yield query
            yield from query._below()


def queries(depth=3):
    table = st.builds(Query, where=st.sampled_from(list(FILTERS)))
    if not depth:
        return table
    inner = st.one_of(table, queries(depth - 1), queries(depth - 1))
    return st.one_of(
        st.builds(Query, st.sampled_from([*UNARY, *WINDOWS]), st.tuples(inner), st.booleans()),
        st.builds(Query, st.sampled_from(list(BINARY)), st.tuples(inner, inner), st.booleans()),
    )
