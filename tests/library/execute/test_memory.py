"""A run keeps to its memory."""

import pytest

from headwater.project.errors import ProjectError, TransientError


@pytest.fixture
def small(shop, monkeypatch):
    monkeypatch.setenv("HEADWATER_MEMORY", "100MB")
    shop.source()
    shop.deliver(1, (1, 5))
    return shop


@pytest.mark.slow
def test_a_model_larger_than_the_limit_spills(small):
    small.model("marts.big", "select hash(range) // 2 as n, hash(range + 1) // 2 as m from range(8000000)")
    small.model("marts.seen", "select current_setting('memory_limit') as size")
    assert small.run(1).settled
    assert small.rows("select count(*), any_value(size) from marts.big, marts.seen") == [
        (8_000_000, "95.3 MiB")
    ]


def test_what_cannot_spill_names_the_setting(small):
    small.model("marts.big", "select len(list(range)) as n from range(50000000)")
    with pytest.raises(TransientError, match=r"big\.sql: Out of Memory.*HEADWATER_MEMORY"):
        small.run(1)


def test_it_must_be_a_size(small, monkeypatch):
    monkeypatch.setenv("HEADWATER_MEMORY", "plenty")
    with pytest.raises(ProjectError, match="must be a size"):
        small.run(1)
