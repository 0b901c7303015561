from decimal import Decimal
from zlib import crc32

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pydantic import ValidationError

from headwater.extensions.features.fitting import fit
from headwater.extensions.features.transform_spec import Transforms
from headwater.extensions.features.transforms import apply
from headwater.project.errors import UsageError
from headwater.state import codec
from headwater.state.training_sets import Fitted

TRAIN = pa.table(
    {"n": [1, 2, 3, 10, None], "x": [1.0, float("nan"), 3.0, 3.0, None], "c": ["a", "A", "a", "other", None]}
)
LATER = pa.table({"n": [100, None], "x": [2.0, float("inf")], "c": ["new", "a"]})


def fitted(personal=(), **transforms):
    """By way of how they are stored."""
    return [codec.load(Fitted, codec.dump(step)) for step in fit(Transforms(transforms), TRAIN, personal)]


@pytest.mark.parametrize(
    ("column", "steps", "expected"),
    [
        ("n", "impute", [100.0, 4.0]),
        ("n", {"impute": 0}, [100, 0]),
        ("n", [{"impute": "median"}, {"scale": "minmax"}], [11.0, 1.5 / 9]),
        ("n", "scale", [96 / np.std([1, 2, 3, 10]), None]),
        ("n", {"scale": "robust"}, [97.5 / 3, None]),
        ("n", {"bin": 2}, [1, None]),
        ("x", {"impute": "mode"}, [2.0, 3.0]),
        ("x", {"bin": [2, 5]}, [1, None]),
        ("c", {"hash": 1000}, [crc32(b"new") % 1000, crc32(b"a") % 1000]),
    ],
)
def test_later_rows_get_the_training_sets_parameters(column, steps, expected):
    found = apply(fitted(**{column: steps}), LATER)[column].to_pylist()
    assert (found, list(map(type, found))) == (
        pytest.approx(expected),
        [type(v.item() if hasattr(v, "item") else v) for v in expected],
    )


def test_one_hot_has_a_bucket_for_what_is_rare_new_or_missing():
    assert apply(fitted(c="one_hot"), LATER).drop_columns(["n", "x"]).to_pydict() == {
        "c_a": [0, 1],
        "c_A_2": [0, 0],
        "c_other_3": [0, 0],
        "c_other": [1, 0],
    }
    assert apply(fitted(c={"one_hot": 1}), TRAIN)["c_other"].to_pylist() == [0, 1, 0, 1, 1]


def test_a_row_alone_is_transformed_as_it_is_among_others():
    steps = fitted(n=["impute", "scale"], x=[{"bin": 3}, "one_hot"], c=[{"impute": {"value": "?"}}, "hash"])
    alone = [apply(steps, pa.Table.from_pylist([row])).to_pylist()[0] for row in TRAIN.to_pylist()]
    assert alone == apply(steps, TRAIN).to_pylist()


def test_an_integer_is_the_same_category_as_a_float():
    steps = fitted(n="one_hot")
    assert apply(steps, pa.table({"n": [10.0]})) == apply(steps, pa.table({"n": [10]}))


@pytest.mark.parametrize(("one", "other"), [(10**10, 1e10), (Decimal("1.50"), 1.5), (Decimal("0E-9"), -0.0)])
def test_a_number_is_one_category_whatever_its_type(one, other):
    steps = fitted(n="hash")
    assert apply(steps, pa.table({"n": [one]})) == apply(steps, pa.table({"n": [other]}))


def test_a_frames_own_kinds_of_column_are_transformed():
    frame = pl.from_arrow(TRAIN).with_columns(pl.col("c").cast(pl.Categorical))
    assert fit(Transforms({"c": "one_hot"}), pa.table(frame), ()) == tuple(fitted(c="one_hot"))
    assert apply(fitted(n={"impute": 0}), pa.table({"n": [2.0, np.nan]}))["n"].to_pylist() == [2, 0]


def test_one_hot_overwrites_no_column():
    with pytest.raises(UsageError, match="make a column 'c_a'"):
        apply(fitted(c="one_hot"), LATER.append_column("c_a", LATER["n"]))


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ({"nn": "scale"}, "Did you mean 'n'"),
        ({"c": "scale"}, "needs numbers"),
        ({"n": "scael"}, "Did you mean 'scale'"),
        ({"n": {"impute": "mean", "scale": "standard"}}, "one transform a step"),
        ({"n": {"bin": [2, 1]}}, "rising order"),
        ({"c": ["one_hot", "scale"]}, "must be the last step"),
        ({"x": "one_hot"}, "tagged pii"),
    ],
)
def test_a_mistake_is_named(transforms, message):
    with pytest.raises((UsageError, ValidationError), match=message):
        fitted(["x"], **transforms)
