"""A prepared statement stores and finds what SQLAlchemy's own way does, and a day's queries read no history."""

from datetime import date

import pytest
import sqlalchemy as sa

from headwater.project.errors import HeadwaterError
from headwater.state import schema
from headwater.state.database import Database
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
