"""The schema is what the migrations make it, on both databases."""

from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from headwater.project.errors import HeadwaterError
from headwater.state import history, migrations, schema
from headwater.state.database import Database

FIRST = (
    '{"number":1,"run_id":"a","pipeline":"shop","published_at":"2024-01-02T06:00:00Z","days":[],"tables":[]}'
)


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, shop):
    own = f"sqlite:///{shop.root}/other.db"
    url = own if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    return replace(shop.project.settings, database=url)


def with_first_tables(settings):
    engine = sa.create_engine(settings.database, poolclass=sa.NullPool)
    with engine.begin() as connection:
        migrations.upgrade(connection, "0001")
        connection.execute(sa.text("insert into releases values (1, 'a', :body)"), {"body": FIRST})
    return engine


def test_the_migrations_end_at_the_declared_schema(settings):
    assert ScriptDirectory(Path(migrations.__file__).parent).get_heads() == [schema.REVISION]
    with Database(settings).transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_an_earlier_schema_is_upgraded_with_its_rows(settings):
    with_first_tables(settings)
    assert history.resolve(Database(settings), "2024-01-02T06:00", "UTC") == 1


def test_an_upgrade_that_fails_leaves_the_earlier_schema_whole(settings, monkeypatch):
    engine, upgrade = with_first_tables(settings), migrations.upgrade
    monkeypatch.setattr(migrations, "upgrade", lambda connection: upgrade(connection) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Database(settings)
    assert [column["name"] for column in sa.inspect(engine).get_columns("releases")] == [
        "number",
        "run_id",
        "body",
    ]


def test_a_newer_schema_is_refused(settings):
    with Database(settings).transaction() as connection:
        connection.exec_driver_sql("update alembic_version set version_num = '9999'")
    with pytest.raises(HeadwaterError, match=r"schema 9999.*Upgrade Headwater"):
        Database(settings)
