"""`predict`, `evaluate` and `weights`, beside scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.library.models.churn import regression
from tests.library.workspace import Workspace, errors

COLUMNS = {
    "id": "bigint",
    "size": "double",
    "kind": "text",
    "price": "double",
    "sold": "text",
    "later": "boolean",
}
ODD = 'it\'s "100%"'
QUOTED = '"it\'s ""100%"""'


@pytest.fixture(scope="module")
def homes():
    draw = np.random.default_rng(2)
    size, kind = draw.integers(20, size=400), draw.choice(["flat", "house", ""], 400)
    price = 5 * size + 30 * (kind == "house") + draw.normal(0, 20, 400)
    frame = pd.DataFrame({"id": range(400), "size": size * 1.0, "kind": kind, "price": price.round(3)})
    frame["sold"] = np.where(price + draw.normal(0, 20, 400) > 70, "yes", "no")
    frame["later"] = frame.id >= 300
    frame.loc[::9, "size"] = np.nan
    frame.loc[390:, "kind"] = "castle"
    return frame


@pytest.fixture(scope="module")
def shop(tmp_path_factory, homes):
    shop = Workspace(tmp_path_factory.mktemp("macros") / "shop")
    shop.source(columns=COLUMNS)
    shop.write("landing/orders/2024-01-01.csv", homes.to_csv(index=False))
    shop.model("staging.homes", f"select * rename (size as {QUOTED}) from {{{{ source('raw', 'orders') }}}}")
    for label, kind in (("price", "linear_reg"), ("sold", "logistic_reg")):
        split = {"data_split_method": "custom", "data_split_col": "later"}
        shop.model(
            f"marts.{label}",
            regression(model_type=kind, label=label, **split)
            + f"select {QUOTED}, kind, later, {label} from {{{{ ref('homes') }}}} -- the end",
        )
        model = f"ref('{label}')"
        shop.model(f"marts.{label}_held_out", f"select * from {{{{ evaluate({model}) }}}}")
        shop.model(
            f"marts.{label}_by", f"select * from {{{{ evaluate({model}, ref('homes'), by='later') }}}}"
        )
    shop.model(
        "staging.both",
        "with priced as (select * from {{ predict(ref('price'), ref('homes')) }})\n"
        "select * from {{ predict(ref('sold'), 'priced', threshold=0.3) }}",
    )
    shop.model("marts.weights", "select * from {{ weights(ref('price')) }}")
    shop.write(
        "dbt_project/tests/perfect.sql",
        "{{ config(severity='warn') }} select * from {{ evaluate(ref('sold')) }} where roc_auc < 1",
    )
    shop.result = shop.run(1)
    assert not errors(shop.result)
    return shop


def peer(homes, label):
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["kind"]),
    )
    model = (
        LinearRegression() if label == "price" else LogisticRegression(solver="newton-cholesky", tol=1e-12)
    )
    return make_pipeline(prepare, model).fit(homes[:300], homes[label][:300])


def measured(model, rows, label):
    actual, said = rows[label], model.predict(rows)
    if label == "price":
        names = ("mean_absolute_error", "mean_squared_error", "median_absolute_error", "r2_score")
        return (len(rows), *(getattr(metrics, n)(actual, said) for n in (*names, "explained_variance_score")))
    actual, said, chance = actual == "yes", said == "yes", model.predict_proba(rows)[:, 1]
    scores = (metrics.precision_score, metrics.recall_score, metrics.accuracy_score, metrics.f1_score)
    ranked = (metrics.log_loss, metrics.roc_auc_score)
    return (
        len(rows),
        *(score(actual, said) for score in scores),
        *(score(actual, chance) for score in ranked),
    )


@pytest.mark.slow
def test_predictions_with_gaps_and_unknown_categories(shop, homes):
    found = shop.rows(
        "select id, predicted_price, predicted_sold_probability, predicted_sold from staging.both"
    )
    _, prices, chances, classes = zip(*sorted(found), strict=True)
    expected = peer(homes, "sold").predict_proba(homes)[:, 1]
    assert prices == pytest.approx(peer(homes, "price").predict(homes))
    assert chances == pytest.approx(expected)
    assert list(classes) == list(np.where(expected > 0.3, "yes", "no"))


@pytest.mark.parametrize("label", ["price", "sold"])
def test_metrics(shop, homes, label):
    model = peer(homes, label)
    seen, held_out = (pytest.approx(measured(model, rows, label)) for rows in (homes[:300], homes[300:]))
    assert shop.rows(f"from marts.{label}_held_out") == [held_out]
    assert [row[1:] for row in shop.rows(f"from marts.{label}_by")] == [seen, held_out]


def test_weights_are_in_the_features_own_units(shop, homes):
    weights = {(feature, category): weight for feature, category, weight in shop.rows("from marts.weights")}
    expected = peer(homes, "price").predict(homes[:2].assign(size=[0, 10], kind=["house", ""]))
    intercept = weights["__INTERCEPT__", None]
    found = [
        intercept + weights["kind", "house"],
        intercept + 10 * weights[ODD, None] + weights["kind", None],
    ]
    assert found == pytest.approx(expected)


def test_a_dbt_test_can_judge_a_model(shop):
    assert [finding.check.name for finding in shop.result.days[0].findings] == ["perfect"]
