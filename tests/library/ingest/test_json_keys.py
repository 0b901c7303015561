"""JSON keys that are alike, repeated, or not whole text."""

import pytest

from tests.library.ingest.reading import read

BY_CASE = {"e": "text", "event_time": {"type": "bigint", "aliases": ["E"]}}


def test_an_alias_tells_keys_apart_by_case(shop):
    result = read(shop, '{"E": 1, "e": "a"}\n{"e": "b"}\n{"E": 3}', BY_CASE, "in.jsonl")
    assert (result.rows, result.problems) == ([("a", 1), ("b", None), (None, 3)], [])


def test_keys_that_never_meet_stay_apart_too(shop):
    assert read(shop, '{"e": "b"}\n{"E": 3}', BY_CASE, "in.jsonl").rows == [("b", None), (None, 3)]


def test_nested_keys_are_told_apart(shop):
    result = read(
        shop, '{"k": {"E": 1, "e": "a"}}', {"k": {"type": "struct", "columns": BY_CASE}}, "in.jsonl"
    )
    assert (result.values, result.problems) == ([{"e": "a", "event_time": 1}], [])


def test_with_no_alias_the_day_is_held(shop):
    assert "'aliases: [E]'" in read(shop, '{"e": "a", "E": 1}', {"e": "text"}, "in.jsonl").problems[0]


def test_a_key_with_half_a_surrogate_pair_binds_by_its_escape(shop):
    columns = {"n": {"type": "bigint", "aliases": ["a\\ud83d"]}}
    result = read(shop, '{"a\\ud83d": 1}', columns, "in.jsonl")
    assert (result.values, result.problems) == ([1], [])


def test_a_key_repeated_with_one_value_has_that_value(shop):
    result = read(shop, '{"n": 1, "n": 1}\n{"n": 2}', {"n": "bigint"}, "in.jsonl")
    assert (result.values, result.problems) == ([1, 2], [])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"n": 1, "n": true}\n{"n": 2}', "in 1 of 2 rows"),
        ('[{"n": 1, "n": 2}]', "the same key twice, with different values"),
        ('{"items": [{"n": 1, "n": 2}]}', "the same key twice, with different values"),
    ],
)
def test_a_key_with_two_values_is_refused(shop, content, complaint):
    assert complaint in read(shop, content, {"n": "bigint"}, "in.json").problems[0]
