import io
from random import Random

import pandas as pd
import pytest

from headwater.tracking import provenance, track
from headwater.tracking.inputs import step_of
from headwater.tracking.storing import save
from tests.library.tracking import paper
from tests.library.tracking.agreement import assert_agrees
from tests.library.tracking.naive import Naive


@pytest.mark.slow
def test_german(outside_data):
    data = pd.read_csv(outside_data / "uci/german.csv")
    result = paper.german(track(data))
    naive = Naive(data)
    for column in paper.WORDED:
        naive.transform([column], paper.word)
    for column, flags in paper.FLAGS.items():
        naive.transform([column], flags.get)
    naive.derive(
        "status", ["personal_status"], lambda row: paper.STATUS.get(row["personal_status"], "married")
    )
    naive.derive("gender", ["personal_status"], lambda row: int(row["personal_status"] not in ("A92", "A95")))
    naive.drop("personal_status")
    naive.one_hot([*paper.WORDED, "status"])
    assert_agrees(result, naive, Random(1), samples=10)
    assert (data.shape, result.shape) == ((1000, 21), (1000, 60))
    assert (result.label.sum(), result.gender.sum()) == (700, 690)
    pd.testing.assert_frame_equal(result, paper.german(data.copy()))


def test_census(outside_data):
    data = paper.read_census(outside_data)
    result = paper.census(track(data))
    asked = provenance(result)
    assert (data.shape, result.shape) == ((32_561, 15), (32_561, 104))
    assert (result.label.sum(), result.sex.sum()) == (7_841, 21_790)
    assert (
        sum(c.after.nulls - c.before.nulls for c in asked.dataset_spread() if c.after and c.before) == 4_262
    )
    assert asked.invalidations().total == 8 + 8 * 32_561
    assert [item[:3] for item in asked.why(32_560, "race_White")] == [("input", 32_560, "race")]
    pd.testing.assert_frame_equal(result, paper.census(data.copy()))
    save(file := io.BytesIO(), step_of(result))
    assert len(file.getvalue()) < 4_000_000


@pytest.mark.slow
def test_census_against_the_reference(outside_data):
    data = paper.read_census(outside_data).head(1000)  # all of it is over 3 million cells
    naive = Naive(data)
    for column in [*paper.ENCODED, *paper.BINARY]:
        naive.transform([column], str.strip)
    naive.transform(paper.CENSUS, lambda value: None if value == "?" else value)
    naive.one_hot(paper.ENCODED)
    for column, flags in paper.BINARY.items():
        naive.transform([column], flags.get)
    naive.drop("fnlwgt")
    assert_agrees(paper.census(track(data)), naive, Random(2), samples=10)
