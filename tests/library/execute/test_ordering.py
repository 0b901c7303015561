"""The order of a batch."""

from datetime import date
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from headwater.lake.commits.ordering import serial_order
from headwater.project.intervals import Interval
from headwater.state.read_write_sets import ReadWriteSet, joined


def run(reads, writes):
    spans = ({"t": [Interval.of(date(2024, 1, n)) for n in days]} for days in ({*reads, *writes}, writes))
    return ReadWriteSet(*map(joined, spans))


def order(*runs, restarts=None, spared=None):
    return serial_order(runs, restarts or [0] * len(runs), spared)


def test_readers_go_before_writers():
    assert order(run([], [1]), run([1], [2]), run([2], [3])) == [2, 1, 0]


def test_the_one_in_most_circles_gives_way():
    assert sorted(order(run([2, 3, 4], [1]), run([1], [2]), run([1], [3]), run([1], [4]))) == [1, 2, 3]


def test_restarts_tip_the_balance_and_a_claim_settles_it():
    hub, others = run([2, 3], [1]), (run([1], [2]), run([1], [3]))
    assert 0 not in order(hub, *others, restarts=[1, 0, 0])
    assert order(hub, *others, restarts=[3, 0, 0]) == order(hub, *others, spared=0) == [0]


DAYS = st.sets(st.integers(1, 8), max_size=3)


@given(st.lists(st.tuples(DAYS, DAYS), min_size=1, max_size=9))
def test_nobody_follows_a_writer_of_what_they_read(sets):
    found = order(*(run(*pair) for pair in sets), spared=0)
    assert 0 in found
    for earlier, later in combinations(found, 2):
        assert not sets[earlier][1] & (sets[later][0] | sets[later][1])
