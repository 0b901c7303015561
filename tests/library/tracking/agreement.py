"""Asks the tracker all 14 queries, and holds each answer against the naive reference."""

import pytest

from headwater.tracking import provenance
from tests.library.tracking.naive import closure, values_of


def ids(answer):
    """Cells that only decided are held against perturbation instead."""
    assert not answer.doubt, answer
    assert len({item[:3] for item in answer}) == answer.total
    return {item[:3] for item in answer if item.relation != "decided"}


def numbers(answer):
    assert not answer.doubt, answer
    return [operation.number for operation in answer]


def steps(things, *removers):
    return sorted({of for of in (*(thing.id[0] for thing in things), *removers) if isinstance(of, int)})


def measured(spread):
    if spread is None or spread.mean is None:
        return spread and (spread.rows, spread.nulls, spread.distinct or 0)
    values = (spread.min, spread.max, spread.mean, spread.std)
    return (spread.rows, spread.nulls, *(round(float(value), 6) for value in values))


def changes(answer):
    found = [(c.operation.number, c.column, measured(c.before), measured(c.after)) for c in answer]
    return in_order(found)


def in_order(found):
    return sorted(found, key=lambda change: (*change[:2], change[3] is None))


def assert_agrees(frame, naive, random, samples):
    asked, last, first = provenance(frame), naive.now, naive.tables[0]
    assert list(frame.columns) == list(last.columns)
    for got, row in zip(values_of(frame), last.rows, strict=True):
        assert got == pytest.approx([row[c] for c in last.columns])

    made = [table for table in naive.tables if isinstance(table.of, int)]
    assert [(o.number, set(o.changed), o.rows) for o in asked.operations()] == [
        (t.of, {name for name, column in t.columns.items() if column.is_touched}, len(t.rows)) for t in made
    ]
    removed = naive.removals()
    assert {item[:3]: item.by.number for item in asked.invalidations()} == removed
    columns = [column for table in naive.tables for column in table.columns.values()]
    assert changes(asked.dataset_spread()) == in_order(naive.changes(set(columns)))

    def remover(*id):
        return [removed[id]] if id in removed else []

    def after(things, among, link):
        found = set(things)
        for each in among:  # which are in the order that they were made
            if not found.isdisjoint(getattr(each, link)):
                found.add(each)
        return found

    def family(cells):
        return {cell.id for cell in closure(cells, "sources") | after(cells, naive.cells, "sources")}

    for name, column in first.columns.items():
        versions = after([column], columns, "parents")
        gone = remover("input", None, name)
        touched = [version for version in versions if version.is_touched]
        assert numbers(asked.column_operations(name, of="input")) == steps(touched, *gone)
        assert [item.by.number for item in asked.column_invalidation(name, of="input")] == gone
        assert changes(asked.feature_spread(name, of="input")) == in_order(naive.changes(versions))

    for _ in range(samples if last.rows else 0):
        n, name = random.randrange(len(last.rows)), random.choice(list(last.columns))
        row = last.rows[n]
        behind = {cell.id for cell in closure(row.cells[name], "sources")}
        assert ids(asked.how(n, name)) == behind
        assert ids(asked.why(n, name)) == {id for id in behind if isinstance(id[0], str)}
        assert numbers(asked.item_operations(n, name)) == steps(closure(row.cells[name], "replaced"))
        assert numbers(asked.record_operations(n)) == steps(
            r for r in closure([row], "parents") if r.is_touched
        )
        assert ids(asked.item_history(n, name)) == family(row.cells[name])
        assert ids(asked.record_history(n)) == family([cell for same in row.cells.values() for cell in same])

    rows = [row for table in made for row in table.rows]
    for _ in range(samples):
        n, name = random.randrange(len(first.rows)), random.choice(list(first.columns))
        row, cell = first.rows[n], first.rows[n].cells[name]
        assert [item.by.number for item in asked.record_invalidation(n, of="input")] == remover(
            "input", n, None
        )
        assert [item.by.number for item in asked.item_invalidation(n, name)] == remover("input", n, name)
        touched = [later for later in after([row], rows, "parents") if later.is_touched]
        assert numbers(asked.record_operations(n, of="input")) == steps(touched, *remover("input", n, None))
        written = steps(after(cell, naive.cells, "replaced"), *remover("input", n, name))
        assert numbers(asked.item_operations(n, name, of="input")) == written
        assert ids(asked.item_history(n, name, of="input")) == family(cell)
