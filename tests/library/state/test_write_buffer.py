"""Buffered writes are stored together, in order with the others, and are never lost without an error."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import sqlalchemy as sa

from headwater.project.errors import TransientError
from headwater.state import schema, write_buffer
from headwater.state.database import Database
from headwater.state.documents import memoised


@pytest.fixture
def database(shop):
    return Database(shop.project.settings)


def add(database, key):
    database.add_buffered(schema.known, [{"key": key, "body": "1"}])


def stored(database):
    return "".join(sorted(key for (key,) in database.rows(sa.select(schema.known.c.key))))


def test_writes_wait_only_within_a_batch(database):
    add(database, "a")
    with database.buffer.batching():
        add(database, "b")
        assert stored(database) == "a"
    add(database, "c")
    assert stored(database) == "abc"


def test_another_threads_writes_do_not_wait(database):
    with database.buffer.batching(), ThreadPoolExecutor() as pool:
        pool.submit(add, database, "a").result()
        assert stored(database) == "a"


def test_they_are_stored_when_the_batch_fails(database):
    with pytest.raises(KeyboardInterrupt), database.buffer.batching():
        add(database, "a")
        raise KeyboardInterrupt
    assert stored(database) == "a"


def test_they_are_stored_before_any_other_transaction(database):
    with database.buffer.batching():
        add(database, "a")
        with database.transaction():
            assert stored(database) == "a"


def test_a_long_batch_stores_them_as_it_goes(database, monkeypatch):
    monkeypatch.setattr(write_buffer, "_SECONDS", 0)
    with database.buffer.batching():
        add(database, "a")
        assert stored(database) == "a"


def test_a_failed_flush_stores_none_and_the_next_stores_all(database):
    failures = [TransientError("The disk is full.")]

    def failing_once(connection, items):
        if failures:
            raise failures.pop()

    with pytest.raises(TransientError), database.buffer.batching():
        add(database, "a")
        database.buffer.add(failing_once, [1])
    assert stored(database) == ""
    add(database, "b")
    assert stored(database) == "ab"


def test_a_memoised_record_is_worked_out_once_while_it_waits_and_after(database):
    numbers = count()
    with database.buffer.batching():
        assert [memoised(database, int, key, lambda: next(numbers)) for key in "aba"] == [0, 1, 0]
        assert stored(database) == ""
    assert memoised(database, int, "a", lambda: next(numbers)) == 0


def test_other_transactions_wait_for_the_disk(database):
    add(database, "a")
    with database.transaction() as connection:
        assert not database.is_sqlite or connection.exec_driver_sql("pragma synchronous").scalar() == 2
