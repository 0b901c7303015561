"""The trainer, beside scikit-learn."""

from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from headwater.extensions.models.rows import ROWS
from headwater.extensions.models.spec import ModelSpec, parse_model
from headwater.extensions.models.training import MODEL, train
from headwater.project.errors import StepError

NUMBERS, CATEGORIES = ["age", "epoch", "income"], ["kind", "town"]
LINEAR, LOGISTIC = {"model_type": "linear_reg"}, {"model_type": "logistic_reg"}
DESCENT, NORMAL = "batch_gradient_descent", "normal_equation"
EXACT = {"tol": 1e-12, "max_iter": 100_000}


def people(rows=1500, towns=8, logistic=False):
    draw = np.random.default_rng(0)
    age, town = draw.normal(40, 10, rows), draw.integers(towns, size=rows)
    frame = pd.DataFrame(
        {
            "age": np.where(draw.random(rows) < 0.1, np.nan, age),
            "epoch": 1.7e9 + draw.random(rows),
            "income": 1000 * age + draw.normal(0, 5000, rows),
            "kind": draw.choice(["a", "b", "it's"], rows),
            "town": [f"t{n:05}" for n in town],
        }
    )
    score = (age - 45) / 10 + np.sin(town) + (frame.kind == "a") + draw.normal(0, 1, rows)
    return frame.assign(y=score > 1 if logistic else 100 * score)


def encoded(frame):
    numbers = StandardScaler().fit_transform(SimpleImputer().fit_transform(frame[NUMBERS]))
    return np.hstack([numbers, OneHotEncoder(sparse_output=False).fit_transform(frame[CATEGORIES])])


@dataclass
class Trained:
    connection: duckdb.DuckDBPyConnection

    def rows(self, query=f"from {MODEL} order by all"):
        return self.connection.execute(query).fetchall()

    @property
    def weights(self):
        order = "part <> 'intercept', part <> 'numeric', name, category"
        found = f"select standardized_weight from {MODEL} where weight is not null order by {order}"
        return [weight for (weight,) in self.rows(found)]

    def __getitem__(self, name):
        [(setting, metric)] = self.rows(f"select setting, metric from {MODEL} where name = '{name}'")
        return setting or metric


def fit(frame=None, query="from people", connection=None, earlier=None, **settings):
    connection = connection or duckdb.connect()
    if frame is not None:
        connection.register("people", frame)
    train(
        connection, query, ModelSpec(**{"label": "y", "data_split_method": "no_split", **settings}), earlier
    )
    return Trained(connection)


def weights_of(peer):
    return np.concatenate([np.ravel(peer.intercept_), np.ravel(peer.coef_)])


@pytest.mark.parametrize(
    ("settings", "peer", "strategy"),
    [
        ({}, LinearRegression(), NORMAL),
        ({"l2_reg": 30}, Ridge(30), NORMAL),
        ({"optimize_strategy": DESCENT}, LinearRegression(), DESCENT),
        ({"l2_reg": 30, "warm_start": True}, Ridge(30), DESCENT),
        ({"l1_reg": 15_000}, Lasso(10, **EXACT), DESCENT),
        ({"l1_reg": 150, "l2_reg": 150}, ElasticNet(0.2, **EXACT), DESCENT),
    ],
)
def test_linear_weights(settings, peer, strategy):
    frame = people()
    model, expected = fit(frame, **LINEAR, **settings), weights_of(peer.fit(encoded(frame), frame.y))
    assert model["optimize_strategy"] == strategy
    assert model.weights == pytest.approx(expected, abs=1e-3)
    assert [weight == 0 for weight in model.weights] == list(expected == 0)


@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ({}, {}),
        ({"l2_reg": 50}, {"C": 1 / 50}),
        ({"auto_class_weights": True}, {"class_weight": "balanced"}),
        ({"class_weights": {"true": 5}}, {"class_weight": {True: 5}}),
        ({"l1_reg": 10, "l2_reg": 10}, {"C": 1 / 20, "l1_ratio": 0.5, "solver": "saga", "random_state": 0}),
    ],
)
def test_logistic_weights(settings, peer):
    frame = people(logistic=True)
    expected = LogisticRegression(**{"solver": "newton-cholesky", **EXACT, **peer}).fit(
        encoded(frame), frame.y
    )
    assert fit(frame, **LOGISTIC, **settings).weights == pytest.approx(weights_of(expected), abs=1e-5)


@pytest.mark.slow
def test_the_positive_class_can_be_chosen():
    frame = people(logistic=True)
    named = frame.assign(y=np.where(frame.y, "late", "on time"))
    assert fit(named, **LOGISTIC, positive_class="late").weights == fit(frame, **LOGISTIC).weights
    assert fit(named, **LOGISTIC).weights == pytest.approx(
        -np.array(fit(frame, **LOGISTIC).weights), abs=1e-6
    )


@pytest.mark.parametrize(
    ("rows", "towns", "strategy"), [(100, 8, DESCENT), (13_000, 1200, NORMAL), (110_000, 10_100, DESCENT)]
)
def test_many_features(rows, towns, strategy):
    frame = people(rows, towns)[["town", "kind", "y"]]
    features = OneHotEncoder().fit_transform(frame[CATEGORIES])
    model = fit(frame, **LINEAR, l2_reg=5)
    assert model["optimize_strategy"] == strategy
    assert model.weights == pytest.approx(weights_of(Ridge(5, tol=1e-12).fit(features, frame.y)), abs=0.02)


def test_constant_empty_and_repeated_columns_do_no_harm():
    frame = people()
    plain = fit(frame, "select income, y from people", **LINEAR).weights
    odd = "select 0.1 as a, null::double as b, 'inf'::double as c, income, income as j, y from people"
    half = plain[1] / 2
    assert fit(frame, odd, **LINEAR).weights == pytest.approx([plain[0], 0, 0, 0, half, half])


@pytest.mark.parametrize("settings", [{}, {"optimize_strategy": DESCENT, "early_stop": True}])
def test_a_wild_value_in_a_row_that_is_held_out_changes_nothing(settings):
    rows = "select i as x, 2 * i as y, false as out from range(50) t(i) union all select 1e15, 2e15, true"
    model = fit(None, rows, **LINEAR, **settings, data_split_method="custom", data_split_col="out")
    assert model.rows(f"select weight from {MODEL} where name = 'x'") == [(pytest.approx(2),)]


@pytest.mark.parametrize("kind", [LINEAR, LOGISTIC])
def test_neither_order_nor_threads_change_a_bit(kind):
    rows = "select i % 1001 / 7 as x, (i % 13)::varchar as c, (hash(i) % 3000 < i % 1001)::int as y from range(260000) t(i)"
    one = fit(None, rows, duckdb.connect(config={"threads": 1}), **kind, data_split_method="random")
    many = fit(
        None,
        f"{rows} order by hash(i)",
        duckdb.connect(config={"threads": 4}),
        **kind,
        data_split_method="random",
    )
    assert one.rows() == many.rows()


@pytest.mark.slow
def test_rows_need_not_fit_in_memory(tmp_path):
    """The features take 96 MB, and are held twice over."""
    connection = duckdb.connect(
        config={"memory_limit": "48MB", "threads": 1, "temp_directory": str(tmp_path)}
    )
    columns = ", ".join(f"hash(i, {n}) / 2 ** 64 as x{n}" for n in range(6))
    model = fit(
        None, f"select {columns}, 3 * x0 - x5 + 2 as y from range(2000000) t(i)", connection, **LINEAR
    )
    found = model.rows(f"select weight from {MODEL} where weight is not null order by name")
    assert np.ravel(found) == pytest.approx([2, 3, 0, 0, 0, 0, -1], abs=1e-9)


def test_a_warm_start_needs_fewer_passes_to_the_same_weights():
    frame = people(logistic=True)
    cold = fit(frame, **LOGISTIC)
    weights, iterations = cold.weights, cold["iterations"]
    cold.connection.execute(f"create table earlier as from {MODEL}")
    warm = fit(frame, connection=cold.connection, earlier="earlier", **LOGISTIC, warm_start=True)
    assert warm["iterations"] <= 1 < iterations and warm.weights == pytest.approx(weights, abs=1e-6)


def test_stopping_early_is_quiet_and_running_out_of_iterations_warns():
    frame = people(logistic=True)
    settings = {**LOGISTIC, "data_split_method": "random"}
    early, full = fit(frame, **settings, early_stop=True), fit(frame, **settings)
    assert 1 < early["iterations"] < full["iterations"]
    assert not early.rows(f"from {MODEL} where name = 'warning'")
    assert "max_iterations" in fit(frame, **settings, max_iterations=2)["warning"]


@pytest.mark.parametrize(
    ("rows", "settings", "held_out"),
    [
        (499, {"data_split_method": "auto_split"}, 0),
        (5000, {"data_split_method": "auto_split"}, pytest.approx(1000, rel=0.1)),
        (100_000, {"data_split_method": "auto_split"}, pytest.approx(10_000, rel=0.05)),
        (
            5000,
            {"data_split_method": "random", "data_split_eval_fraction": 0.5},
            pytest.approx(2500, rel=0.1),
        ),
    ],
)
def test_a_random_split_is_fair_to_equal_rows(rows, settings, held_out):
    model = fit(None, f"select i % 2 as x, i % 2 as y from range({rows}) t(i)", **LINEAR, **settings)
    assert model["held_out_rows"] == held_out


def test_a_split_by_a_column_keeps_its_groups_together_and_learns_nothing_from_those_held_out():
    query = "select i // 10 as t, i as x, (i // 10)::varchar as c, i as y from range(1000) r(i)"
    parted = f"select _split from {ROWS} group by 1 having count(distinct _held_out) > 1"
    assert not fit(None, query, **LINEAR, data_split_method="random", data_split_col="t").rows(parted)
    model = fit(
        None, query, **LINEAR, data_split_method="seq", data_split_col="t", data_split_eval_fraction=0.255
    )
    assert model.rows(f"select min(_split), count(*) from {ROWS} where _held_out") == [(75, 250)]
    assert model.rows(f"select max(mean), count(category) from {MODEL}") == [(374.5, 75)]


@pytest.mark.parametrize(
    ("query", "settings", "message"),
    [
        ("select 1 as x, 1 as yy", LINEAR, "no column 'y', which is its label. Did you mean 'yy'"),
        ("select 1 as x, 1 as y where false", LINEAR, "no row whose y is known"),
        ("select 1 as x, 'nan'::double as y", LINEAR, "no row whose y is known"),
        ("select 1 as x, 1 as y", LINEAR, "min_rows is 2, and it has 1"),
        ("select 1 as y, 2 as _day", LINEAR, "no column besides its label"),
        ("select 1 as x, 'a' as y", LINEAR, "linear_reg needs a number"),
        ("select now() as x, 1 as y", LINEAR, "the feature x is neither"),
        ("select 1e200 * i as x, i as y from range(9) t(i)", LINEAR, "x has values beyond"),
        ("select i as x, true as y from range(9) t(i)", LOGISTIC, "only one value"),
        ("select i as x, i as y from range(9) t(i)", LOGISTIC, "more than two values"),
        (
            "select i as x, i % 2 as y from range(9) t(i)",
            {**LOGISTIC, "positive_class": 7},
            "7 is not a value",
        ),
        ("select i::varchar as id, 1 as y from range(1000001) t(i)", LINEAR, "with id, .* over 1,000,000"),
    ],
)
def test_bad_rows_are_named(query, settings, message):
    with pytest.raises(StepError, match=message):
        fit(None, query, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (None, "needs meta="),
        ({**LOGISTIC, "label": "y", "class_weights": {1: 5}}, "put each class in quotes"),
        (LINEAR, "'label' is required"),
        ({**LINEAR, "lable": "y"}, "Did you mean 'label'"),
        ({**LINEAR, "label": "y", "l1_reg": -1}, "l1_reg"),
        ({**LINEAR, "label": "y", "auto_class_weights": True}, "only logistic_reg"),
        ({**LOGISTIC, "label": "y", "optimize_strategy": NORMAL}, "is for linear_reg"),
        ({**LINEAR, "label": "y", "data_split_method": "seq"}, "needs a data_split_col"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        parse_model(settings)
