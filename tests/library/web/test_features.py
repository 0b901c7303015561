"""The pages of feature views and models, and what policies leave of them."""

import json

import numpy as np
import pytest

from tests.library.features.monitored import declare, log_predictions
from tests.library.web.client import MARKUP
from tests.library.workspace import Workspace, daily

VIEW, MODEL = "tables/features.people/features", "models/ml.default_risk"
FAR, TOWN = 8_642_100, "zq7town"


@pytest.fixture(scope="module")
def modelled(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("modelled") / "shop")
    log_predictions(shop, ["none", "covariate", "concept"])
    spec = {"entity": "id", "event_time": "seen_on", "ttl": "30d"}
    shop.model(
        "features.people",
        daily(independent_days=True, learned="off", features=spec) + "select _day, _day as seen_on, id, "
        f"if(_day = date '2024-01-02' and debt = max(debt) over (partition by _day), {FAR}, income) "
        "as income, debt, age, "
        f"if(id % 4 = 0, '{MARKUP}', '{TOWN}') as town, 7 as fixed, 'nan'::double as void, [age] as ages "
        "from {{ source('raw', 'scores') }}",
    )
    settings = {"model_type": "logistic_reg", "label": "is_risky", "retrain_every_days": 30}
    shop.model(
        "ml.default_risk",
        f"{{{{ config(materialized='regression', meta={{'model': {settings}}}) }}}} "
        "select debt + sin(id) > 0 as is_risky, debt, age, town from {{ ref('people') }}",
    )
    declare(shop, model="ml.default_risk")
    assert shop.run(1, 6, pipeline="scores").settled and shop.run(3, 8, pipeline="outcomes").settled
    shop.project.monitor("risk")
    return shop


@pytest.fixture
def shop(modelled, monkeypatch):
    monkeypatch.setenv("HEADWATER_PROJECT", str(modelled.root))
    yield modelled
    (modelled.root / "access.yml").unlink(missing_ok=True)


def allow(shop, *policies):
    shop.write("access.yml", json.dumps({"policies": policies}))


@pytest.mark.slow
def test_a_view_shows_its_distributions_outliers_and_correlations(shop, client):
    admin = client()
    assert f"/headwater/{VIEW}" in admin.html("tables/features.people")
    assert "/features" not in admin.html("tables/raw.scores")
    page, (debt, age) = admin.text(VIEW), np.array(shop.rows("select debt, age from features.people")).T
    assert "Entity id Event time seen_on Known at seen_on Time to live 30d" in page
    assert f"debt 0% {debt.mean():.3g} {debt.std():.3g} {np.median(debt):.3g}" in page
    (outlier,) = shop.column(f"select id from features.people where income = {FAR}")
    assert f"{FAR:,} id {outlier}, seen_on 2024-01-02" in page
    assert f'title="debt and age">{np.corrcoef(debt, age)[0, 1]:.2f}<' in admin.html(VIEW)
    assert f"{TOWN} 75%" in page and "void 100%" in page and "<img src=x" not in admin.html(VIEW)
    assert "1,500 rows, 2024-01-06 to 2024-01-06" in admin.text(f"{VIEW}?length=1")
    found = json.loads(shop.cli("search", "kind:feature_view", "--json").stdout)["results"]
    assert [result["name"] for result in found] == ["features.people"]


def test_a_model_shows_its_verdicts_accuracy_and_weights(shop, client):
    admin = client()
    assert "risk ml.default_risk 2024-01-06 to 2024-01-06 Concept 1,500 of 1,500 Due since" in admin.text(
        "models"
    )
    periods = shop.project.monitor("risk").periods
    (weight,) = shop.column("select weight from ml.default_risk where name = 'debt'")
    for path in (MODEL, "models/risk"):
        page = admin.text(path)
        assert "AUC against drift" in page and "Retraining is due: concept drift since 2024-01-06" in page
        for period, named in zip(periods, ("None", "Covariate", "Concept"), strict=True):
            assert f"{period.first} {named} 1,500 1,500 {period.metrics['auc']:.3g}" in page
        assert f"debt {weight:.3g}" in page and TOWN in page and MARKUP not in admin.html(path)


def test_a_masked_column_shows_no_value_outlier_or_correlation(shop, client):
    admin = client()
    allow(shop, {"mask": ["id"]})
    assert f"{FAR:,} seen_on" in admin.text(VIEW)
    allow(shop, {"mask": ["income", "town", "category", "defaulted"]})
    view, model = admin.html(VIEW), admin.text(MODEL)
    assert TOWN not in view + model and f"{FAR:,}" not in view and view.count("income") == 3
    assert "income" not in model and "AUC" not in model and "Concept" in model


def test_statistics_need_all_rows(shop, client):
    admin = client()
    allow(shop, {"datasets": ["features.*", "raw.outcomes", "ml.*"], "rows": "false"})
    assert "Time to live 30d" in admin.text(VIEW) and "Distributions" not in admin.text(VIEW)
    for path in ("models", MODEL):
        assert "does not cover" in admin.text(path) and "oncept" not in admin.text(path)
    assert "debt" not in admin.text(MODEL)
    assert client("clerk").get(MODEL).status_code == 403 and "Concept" not in client("clerk").text("models")


def test_what_is_hidden_never_was(shop, client):
    admin = client()
    allow(shop, {"datasets": ["features.*", "ml.*"], "access": "hidden"})
    for path, name in ((VIEW, "people"), (MODEL, "default_risk"), ("models/risk", "risk")):
        hidden, absent = admin.get(path), admin.get(path.replace(name, "zzz"))
        assert (hidden.status_code, hidden.text.replace(name, "zzz")) == (404, absent.text)
    assert "risk" not in admin.text("models") and "people" not in admin.text("models")
    allow(shop, {"datasets": ["raw.outcomes"], "access": "hidden"})
    assert "no monitor names it" in admin.text(MODEL) and admin.get("models/risk").status_code == 404
