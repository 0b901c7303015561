"""A reference that shares nothing with the tracker: it does each operation in Python, with an object per cell."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean, pstdev

import pandas as pd


@dataclass(eq=False)
class Cell:
    id: tuple  # the input or operation that made it, its row there, and its column
    value: object
    sources: tuple = ()
    replaced: tuple = ()


@dataclass(eq=False)
class Row:
    id: tuple
    cells: dict  # by column, a tuple, since the key of a join is a cell of both sides
    parents: tuple = ()
    is_touched: bool = False

    def __getitem__(self, column):
        return self.cells[column][0].value


@dataclass(eq=False)
class Column:
    id: tuple
    values: list
    parents: tuple = ()
    is_touched: bool = False


@dataclass
class Table:
    of: object
    rows: list
    columns: dict = field(default_factory=dict)


def closure(starts, link):
    found, waiting = set(), list(starts)
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            waiting += getattr(each, link)
    return found


def values_of(frame):
    return [[None if pd.isna(value) else value for value in row] for row in frame.astype(object).to_numpy()]


class Naive:
    def __init__(self, frame):
        self.tables, self.cells, self.number = [], [], 0
        self.now = self.input("input", frame)

    def input(self, name, frame):
        rows = [
            Row((name, n), {c: self.cell(name, n, c, v) for c, v in zip(frame.columns, values, strict=True)})
            for n, values in enumerate(values_of(frame))
        ]
        columns = {c: Column((name, c), [row[c] for row in rows]) for c in frame.columns}
        self.tables.append(Table(name, rows, columns))
        return self.tables[-1]

    def cell(self, of, row, column, value, sources=(), replaced=()):
        self.cells.append(Cell((of, row, column), value, tuple(sources), tuple(replaced)))
        return (self.cells[-1],)

    def step(self, rows, columns, *, touches=False, other=None, renamed=None):
        """Each row is its parents and its cells. A list stands for a new cell: value, sources, replaced."""
        self.number += 1
        made, written = [], set((renamed or {}).keys())
        for n, (parents, given) in enumerate(rows):
            cells = {c: given.get(c, [None]) for c in columns}
            new = {c: self.cell(self.number, n, c, *v) for c, v in cells.items() if isinstance(v, list)}
            written |= new.keys()
            made.append(Row((self.number, n), cells | new, tuple(parents), touches or bool(new)))
        table = Table(self.number, made)
        for c in columns:
            old = (renamed or {}).get(c, c)
            parents = tuple(t.columns[old] for t in (self.now, other) if t and old in t.columns)
            table.columns[c] = Column(
                (self.number, c), [r[c] for r in made], parents, c in written or not parents
            )
        self.tables.append(table)
        self.now = table

    def write(self, columns, work):
        """`work` gives a row's new value and the cells behind it, or None to leave the cell alone."""
        rows = []
        for n, row in enumerate(self.now.rows):
            found = {c: work(n, row, c) for c in columns}
            rows.append(([row], row.cells | {c: [*v, row.cells.get(c, ())] for c, v in found.items() if v}))
        self.step(rows, dict.fromkeys([*self.now.columns, *columns]))

    def transform(self, columns, change, *, retypes=False):
        def work(_, row, c):
            return (change(row[c]), row.cells[c]) if retypes or change(row[c]) != row[c] else None

        self.write(columns, work)

    def derive(self, column, sources, work):
        self.write([column], lambda _, row, c: (work(row), [x for s in sources for x in row.cells[s]]))

    def impute(self, column):
        known = [row[column] for row in self.now.rows if row[column] is not None]
        every = [cell for row in self.now.rows for cell in row.cells[column]]
        mean = fmean(known) if known else None
        self.write([column], lambda _, row, c: (mean, every) if row[c] is None else None)

    def one_hot(self, columns):
        dummies = {
            f"{c}_{v}": (c, v) for c in columns for v in sorted({row[c] for row in self.now.rows} - {None})
        }
        rows = [
            ([row], row.cells | {name: [row[c] == v, row.cells[c]] for name, (c, v) in dummies.items()})
            for row in self.now.rows
        ]
        self.step(rows, [*(c for c in self.now.columns if c not in columns), *dummies])

    def drop(self, column):
        self.step([([row], row.cells) for row in self.now.rows], [c for c in self.now.columns if c != column])

    def rename(self, old, new):
        rows = [([row], row.cells | {new: row.cells[old]}) for row in self.now.rows]
        self.step(rows, [new if c == old else c for c in self.now.columns], renamed={new: old})

    def keep(self, rows):
        self.step([([row], row.cells) for row in rows], self.now.columns)

    def add_row(self, values):
        new = ([], {c: [value] for c, value in values.items()})
        self.step([*(([row], row.cells) for row in self.now.rows), new], self.now.columns)

    def append(self, other):
        rows = [([row], row.cells) for row in (*self.now.rows, *other.rows)]
        self.step(rows, self.now.columns | other.columns, touches=True, other=other)

    def join(self, other, key, how):
        rows = []
        for left in self.now.rows:
            met = [right for right in other.rows if right[key] == left[key]]
            for right in met:
                rows.append(
                    ([left, right], left.cells | right.cells | {key: left.cells[key] + right.cells[key]})
                )
            if not met and how == "left":
                rows.append(([left], left.cells))
        self.step(rows, self.now.columns | other.columns, touches=True, other=other)

    def groups(self, key):
        found = defaultdict(list)
        for row in self.now.rows:
            found[row[key]].append(row)
        return {value: found[value] for value in sorted(found.keys() - {None})}

    def total(self, key, column):
        rows = []
        for value, members in self.groups(key).items():
            keys, cells = ([x for row in members for x in row.cells[c]] for c in (key, column))
            total = sum(row[column] or 0 for row in members)
            rows.append((members, {key: [value, keys, keys], column: [total, cells, cells]}))
        self.step(rows, [key, column])

    def removals(self):
        """By the id of each column, row and cell that is gone, the operation after which it first was."""
        found, born = {}, set()
        for table in self.tables:
            cells = [cell for row in table.rows for same in row.cells.values() for cell in same]
            columns = closure(table.columns.values(), "parents")
            alive = {(each.id[0], None, each.id[1]) for each in columns if not each.parents}
            alive |= {(*each.id, None) for each in closure(table.rows, "parents") if not each.parents}
            alive |= {cell.id for cell in closure(cells, "replaced") if not cell.replaced}
            if isinstance(table.of, int):
                found |= dict.fromkeys(born - alive, table.of)
                born = set()
            born |= alive
        return found

    def changes(self, among):
        """The operation, column, and spreads before and after, wherever these differ."""
        found, before = [], None
        for table in self.tables:
            if isinstance(table.of, str):
                before = (before or []) + list(table.columns.values())
                continue
            for name, column in table.columns.items():
                old, new = spread(column.parents[0].values) if column.parents else None, spread(column.values)
                found += [(table.of, name, old, new)] if column in among and old != new else []
            carried = {parent for column in table.columns.values() for parent in column.parents}
            found += [
                (table.of, c.id[1], spread(c.values), None) for c in before if c in among and c not in carried
            ]
            before = list(table.columns.values())
        return found


def spread(values):
    known = [value for value in values if value is not None]
    counts = (len(values), len(values) - len(known))
    if not known or isinstance(known[0], str):
        return (*counts, len(set(known)))
    numbers = list(map(float, known))
    return (*counts, *(round(measure(numbers), 6) for measure in (min, max, fmean, pstdev)))
