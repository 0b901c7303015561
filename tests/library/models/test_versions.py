"""When a model is trained, and which version predicts each day."""

import json

import pytest

from headwater import extensions
from headwater.project.errors import ProjectError, UsageError
from headwater.project.graph import Graph
from headwater.project.learning import Tuning
from headwater.project.tables import Input, Stage, Table, TableKind
from tests.library.models.churn import TOWNS, define, define_model, deliver, regression, tagged, versions_used
from tests.library.workspace import Workspace, daily, day, errors, rebuilt, statuses

ON_EXAMPLES = "select * from {{ ref('examples') }}"
EXAMPLES = "select spend, town, \"left\" from {{ source('raw', 'orders') }}"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Eight days, of which the first has one class. Its versions are those of days 1, 2, 4 and 7."""
    shop = Workspace(tmp_path_factory.mktemp("models") / "shop")
    define(shop)
    for n in range(1, 9):
        deliver(shop, n, left="false" if n == 1 else None)
    shop.result = shop.run(1, 8)
    return shop


@pytest.fixture
def copy(shop, trained):
    shop.become_copy_of(trained)
    return shop


@pytest.mark.slow
def test_a_day_is_predicted_by_a_version_that_did_not_see_it(trained):
    assert statuses(trained.result) == "p" * 8
    assert versions_used(trained) == {1: None, 2: None, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 8: 7}
    assert trained.rows("select metric from marts.churn where name = 'training_rows'") == [(7 * 30,)]
    unknown = "select distinct day(_day) from marts.scores where predicted_left is null"
    assert trained.column(unknown) == [1, 2]
    (warning,) = [finding for outcome in trained.result.days for finding in outcome.findings]
    assert (warning.day, warning.holds) == (day(1), False) and "only one value" in warning.message


@pytest.mark.slow
def test_a_new_day_trains_nothing_and_a_correction_trains_the_versions_that_read_it(copy):
    deliver(copy, 9)
    assert rebuilt(copy.run(9)) == {"raw.orders": 1, "marts.scores": 1}
    before = copy.rows("from marts.churn")

    deliver(copy, 5, seed=1)

    assert rebuilt(copy.run(5)) == {"raw.orders": 1, "marts.churn": 1, "marts.scores": 3}
    assert copy.rows("from marts.churn") != before


@pytest.mark.slow
def test_new_code_trains_the_versions_that_the_days_asked_for_use(copy):
    define_model(copy, "select spend, \"left\" from {{ source('raw', 'orders') }}")
    assert rebuilt(copy.run(4)) == {"marts.churn": 3, "marts.scores": 1}
    assert copy.rows("from marts.churn where part = 'category'") == []


@pytest.mark.slow
def test_retraining_on_demand(copy):
    assert rebuilt(copy.project.retrain("churn", day(5))) == {"marts.churn": 1, "marts.scores": 2}
    assert copy.project.retrain("churn", day(5)).release is None
    assert json.loads(copy.cli("retrain", "marts.churn", "--json").stdout)["release"] == 3
    assert list(versions_used(copy).values())[4:] == [4, 5, 5, 7]
    assert copy.column("select distinct trained_through from marts.churn") == [day(8)]
    copy.project.rollback(1, reason="worse")
    assert copy.column("select distinct trained_through from marts.churn") == [day(7)]
    for model, on, message in (
        ("scores", None, "The models are: marts.churn"),
        ("churn", day(9), "latest day"),
    ):
        with pytest.raises(UsageError, match=message):
            copy.project.retrain(model, on)


def test_impact_lists_the_versions_that_were_trained_on_a_fault(trained):
    def reached(column, n):
        return {found.table: found for found in trained.project.impact(f"raw.orders.{column}", day(n)).tables}

    assert reached("spend", 3)["marts.churn"].versions == (day(4), day(7))
    assert reached("left", 5)["marts.scores"].days == (day(5), day(8))
    assert "marts.churn" not in reached("spend", 8)
    assert "marts.churn" not in reached("id", 3)
    assert trained.project.impact("marts.churn", day(4)).tables[1].days == (day(5), day(6), day(7))
    shown = trained.cli("impact", "raw.orders.town", "--date", day(6)).stdout
    assert "Models     marts.churn, as trained through 2024-01-07\n" in shown


def test_personal_categories_are_in_the_table_alone(trained):
    assert tagged(trained, "marts.churn") == {"category"}
    assert tagged(trained, "marts.scores") == {"town"}
    shown = trained.cli("why", "marts.churn", "--where", "part = 'category'").stdout
    files = (file for file in trained.root.glob(".headwater/**/*") if file.is_file())
    kept = b"".join(file.read_bytes() for file in files if file.suffix not in (".parquet", ".csv", ""))
    assert "***" in shown and not any(town in shown or town.encode() in kept for town in TOWNS)


@pytest.mark.slow
def test_forgetting_someone_takes_them_out_of_every_version(copy):
    copy.project.forget("raw.orders", f"town = '{TOWNS[0]}'", reason="asked")
    assert copy.column("select category from marts.churn where part = 'category'") == sorted(TOWNS[1:])


@pytest.mark.slow
def test_a_range_equals_its_days_and_builds_training_rows_only_when_it_trains(new_workspace):
    together, one_by_one = shops = new_workspace(), new_workspace()
    for shop in shops:
        define(shop, query=ON_EXAMPLES, warm_start=True, max_iterations=2, retrain_every_days=30)
        shop.model("marts.examples", EXAMPLES)
    for n in (1, 2, 3, 5, 6):
        deliver(together, n)
        deliver(one_by_one, n)
        assert statuses(one_by_one.run(n)) == "p"

    built = rebuilt(together.run(1, 6))

    assert together.project.impact("marts.examples", day(3)).tables[1].versions == (day(5),)
    assert together.tables() == one_by_one.tables()
    assert versions_used(together) == {1: None, 2: 1, 3: 2, 5: 2, 6: 5}
    assert (built["marts.examples"], together.column("select count(*) from marts.examples")) == (4, [150])


@pytest.mark.slow
def test_a_model_that_is_never_due_waits_to_be_asked(shop):
    define(shop, query=ON_EXAMPLES, retrain_every_days="never")
    shop.model("marts.examples", EXAMPLES)
    for n in (1, 2):
        deliver(shop, n)
        assert rebuilt(shop.run(n))["marts.scores"] == 1
    shop.project.retrain("churn", day(1))
    assert versions_used(shop) == {1: None, 2: 1}
    assert shop.column("select metric from marts.churn where name = 'training_rows'") == [30]

    shop.model(
        "marts.counts",
        daily() + "select max(_day) as _day from {{ source('raw', 'orders') }}, {{ ref('examples') }}",
    )
    shop.model("marts.examples", EXAMPLES + " limit 50")
    assert statuses(shop.run(2)) == "p"
    assert shop.column("select count(*) from marts.examples") == [50]


def test_learned_checks_only_warn_of_what_a_new_version_may_change():
    def table(name, *inputs, **others):
        return Table(name, Stage.DBT, TableKind.WHOLE, "table", "", {}, tuple(map(Input, inputs)), **others)

    extensions.register()
    graph = Graph.of(
        [
            Table("rows", Stage.INGEST, TableKind.DATED, "source", "", {}),
            table("model", "rows", meta={"model": {"model_type": "linear_reg", "label": "y"}}),
            table("scores", "model"),
            table("strict", "scores", learned=Tuning.model_validate({"drift": 2})),
        ]
    )
    assert [known.learned.setting("drift", None) for known in graph.tables.values()] == [1, "off", "warn", 2]


def test_mistakes_name_the_file(copy):
    define_model(copy, label="lift")
    (error, *_) = errors(copy.run(8))
    assert "models/marts/churn.sql: the query has no column 'lift'" in error.message
    copy.model("marts.churn", regression(label="left") + EXAMPLES)
    with pytest.raises(ProjectError, match=r"churn\.sql: model: 'model_type' is required"):
        copy.run(8)
