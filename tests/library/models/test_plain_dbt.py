"""Plain dbt trains and predicts as a run does."""

import duckdb
import pytest

from tests.library.dbt.test_dev_target import dbt
from tests.library.models.churn import define, deliver


@pytest.mark.slow
def test_the_dev_target_trains_the_same_model(shop):
    define(shop, class_weights={"true": 2})
    for n in (1, 2):
        deliver(shop, n)
    shop.run(1, 2)

    assert "ERROR=0" in dbt(shop, "build")

    model = "select * exclude (trained_through) from marts.churn"
    with duckdb.connect(shop.root / "dbt_project/dev.duckdb") as database:
        assert sorted(database.execute(model).fetchall(), key=repr) == shop.rows(model)
        assert database.execute("select count(predicted_left) from marts.scores").fetchall() == [(60,)]
