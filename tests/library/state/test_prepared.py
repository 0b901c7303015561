"""A prepared statement stores and finds what SQLAlchemy's own way does, and a day's queries read no history."""

from dataclasses import replace
from datetime import date
from itertools import product

import pytest
import sqlalchemy as sa

from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import HeadwaterError
from headwater.project.intervals import Interval
from headwater.state import schema
from headwater.state.database import Database
from headwater.state.partitions import Change
from headwater.state.prepared import Prepared
from tests.library.workspace import day

VERSIONS = schema.lineage_versions


def test_it_stores_the_same_values(shop):
    database = Database(shop.project.settings)
    rows = [
        {
            "dataset": "it's ?",
            "day": on,
            "run_id": "r",
            "version": "%s",
            "time": 1.5,
            "release": 1,
            "afresh": afresh,
        }
        for on, afresh in ((date.min, True), (day(1), False), (date.max, True))
    ]
    with database.transaction() as connection:
        Prepared(sa.insert(VERSIONS).values(writer="prepared")).execute_many(connection, rows)
        connection.execute(sa.insert(VERSIONS).values(writer="usual"), rows)
    columns = ", ".join(rows[0])
    prepared, usual = (
        database.rows(
            sa.text(f"select {columns} from lineage_versions where writer = :by order by day"), by=by
        )
        for by in ("prepared", "usual")
    )
    assert prepared == usual and len(usual) == 3
    query = Prepared(sa.select(sa.cast(sa.func.count(), sa.Text)).where(VERSIONS.c.day >= sa.bindparam("on")))
    assert database.records(int, query, on=day(1)) == [4]


def test_its_mistakes_are_reported(shop):
    database = Database(shop.project.settings)
    with pytest.raises(HeadwaterError, match="The database"):
        database.records(int, Prepared(sa.select(sa.table("missing", sa.column("body")))))
    with pytest.raises(sa.exc.SQLAlchemyError, match="'on'"):
        database.records(int, Prepared(sa.select(VERSIONS).where(VERSIONS.c.day == sa.bindparam("on"))))


def test_a_refused_row_undoes_its_transaction(shop):
    database, add = Database(shop.project.settings), Prepared(sa.insert(schema.tags))
    with pytest.raises(sa.exc.IntegrityError), database.transaction() as connection:
        add.execute_many(connection, [{"name": "a", "release": 1}])
        add.execute_many(connection, [{"name": "a", "release": 2}])
    assert not database.rows(sa.select(schema.tags))


def test_the_days_before_a_staged_day_are_found_without_listing_all(shop, monkeypatch):
    shop.source(late_days=0)
    for n in (1, 2, 4, 5, 7):
        shop.deliver(n, (n, n))
        shop.run(n)
    lake, name = Lake(shop.project.settings), "raw.orders"

    def drafted(staged, removed):
        draft = Draft(Published(lake, release=4))
        written = replace(draft.base.partitions(name, [day(1)])[0], day=day(staged))
        draft.apply(Change(name, draft.heads[name], (written,), tuple(map(day, removed))))
        return draft

    monkeypatch.setattr(Draft, "list_untracked", None)
    for staged, removed, asked, limit in product((3, 5), ((), (2, 4)), (1, 3, 5, 9), (1, 2, 9)):
        draft = drafted(staged, removed)
        expected = [day(n) for n in sorted({1, 2, 4, 5, staged} - {*removed}) if n < asked][-limit:]
        assert draft.days_before(name, day(asked), limit) == expected
        assert draft.base.reads[name] == {
            Interval(expected[0] if len(expected) == limit else None, day(asked))
        }
