"""Intervals, and how a table's partitioning maps them to those of its inputs."""

from datetime import date
from itertools import product

import pytest

from headwater.project.clock import sees_clock
from headwater.project.days import ALL_DAYS, UNDATED
from headwater.project.graph import Graph
from headwater.project.intervals import ALWAYS, Interval, union
from headwater.project.partitioning import ByDay, Unpartitioned, Window
from headwater.project.tables import Input, Stage, Table, TableKind
from headwater.state import codec
from headwater.state.read_write_sets import SCHEMA, ReadWriteSet


def day(n):
    return date(2024, 1, n)


def test_an_interval_holds_its_start_and_not_its_end():
    interval = Interval(day(2), day(4))
    assert interval == Interval.between(day(2), day(3)) == Interval.spanning([day(3), day(2)])
    assert interval.among([day(n) for n in range(1, 6)]) == [day(2), day(3)]
    assert not interval.overlaps(Interval(day(4))) and interval.overlaps(Interval(day(3)))


def test_keys_that_stand_for_no_day_are_only_in_unbounded_intervals():
    assert ALL_DAYS in Interval(day(1)) and ALL_DAYS not in Interval.through(day(1))
    assert UNDATED in Interval.through(day(1)) and UNDATED not in Interval(day(1))
    assert Interval.between(UNDATED, ALL_DAYS) == ALWAYS


def test_a_union_merges_neighbours_and_drops_what_is_empty():
    given = [Interval.of(day(2)), Interval(day(9)), Interval.of(day(1)), Interval(day(5), day(5))]
    assert union(given) == (Interval(day(1), day(3)), Interval(day(9)))


@pytest.mark.parametrize(
    ("window", "read"),
    [
        (Window("t", 0), Interval(day(10), day(11))),
        (Window("t", 2, 1), Interval(day(8), day(12))),
        (Window("t"), Interval(end=day(11))),
        (Window("t", 3, -1), Interval(day(7), day(10))),
    ],
)
def test_a_day_reads_its_window(window, read):
    assert ByDay().input_interval(day(10), window) == read


@pytest.mark.parametrize(("back", "ahead"), list(product([0, 2, None], [0, 3])))
def test_a_change_reaches_exactly_the_days_that_read_it(back, ahead):
    window, days = Window("t", back, ahead), [day(n) for n in range(1, 21)]
    reached = ByDay().output_interval(Interval.of(day(10)), window).among(days)
    assert reached == [each for each in days if day(10) in ByDay().input_interval(each, window)]


def test_an_unpartitioned_table_reads_all_time():
    assert Unpartitioned().input_interval(Unpartitioned.KEY, Window("t", 0)) == ALWAYS
    assert Unpartitioned.KEY in Unpartitioned().output_interval(Interval.of(day(1)), Window("t", 0))


def test_a_read_set_is_stored_by_its_first_and_last_keys():
    stored = '{"reads":{"t":[["0001-01-01","0001-01-01"],["2024-01-02","9999-12-31"]]}}'
    read = ReadWriteSet({"t": (SCHEMA, Interval(day(2)))})
    assert (codec.dump(read), codec.load(ReadWriteSet, stored)) == (stored, read)


def test_views_that_share_their_inputs_are_followed_once():
    tables = [Table("raw.a0", Stage.INGEST, TableKind.DAILY, "source", "", {})]
    for n in range(1, 61):  # 2 ** 60 paths
        inputs = (Input(tables[-1].name, 0), Input(tables[-1].name, 1))
        tables.append(Table(f"marts.a{n}", Stage.DBT, TableKind.DAILY, "view", "", {}, inputs))
    graph = Graph.of(tables)
    assert graph.windows(tables[-1], tables[-1].inputs) == [Window("raw.a0", 60)]
    assert not sees_clock(graph, tables[-1])
