"""Monitors over a lake: late labels, revisions, episodes, and mistakes in their files."""

import json
from dataclasses import replace

import pytest

from headwater.extensions.features.monitoring.checking import check_monitors
from headwater.extensions.features.monitoring.episodes import current_episode
from headwater.extensions.features.monitoring.references import References
from headwater.extensions.features.monitoring.spec import Monitor
from headwater.project.errors import ProjectError, UsageError
from headwater.state.verdicts import Judgement, MonitorVerdict
from tests.library.features.monitored import MONITOR, ROWS, declare, log_predictions
from tests.library.workspace import Workspace, day

PLANTED = ["none", "covariate", "label", "none", "concept", "concept"]  # on days 4 to 9


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """All predictions are in, and the labels of days 1 to 4."""
    workspace = Workspace(tmp_path_factory.mktemp("logged"))
    log_predictions(workspace, PLANTED)
    workspace.run(1, 9, pipeline="scores")
    workspace.run(3, 6, pipeline="outcomes")
    return workspace


@pytest.fixture
def lake(logged, tmp_path):
    workspace = Workspace(tmp_path / "copy")
    workspace.become_copy_of(logged)
    return workspace


def drifts(report):
    return [period.judgement.drift for period in report.periods]


@pytest.mark.slow
def test_verdicts_are_revised_as_labels_arrive_and_each_episode_is_signalled_once(lake):
    project = lake.project
    early = project.monitor("risk")
    assert drifts(early) == ["none", "covariate", "covariate", "none", "none", "none"]
    assert [(p.labels, p.judgement.decided) for p in early.periods] == [(ROWS, True)] + [(0, False)] * 5
    assert early.episode is None and not project.claim_retraining(early, "first")
    assert project.monitor("risk").judged == 0

    lake.run(7, 8, pipeline="outcomes")
    report = project.monitor("risk")
    assert (drifts(report)[:3], report.judged) == (PLANTED[:3], 2)
    assert [(was.labels, was.drift) for was in report.periods[2].earlier] == [(0, "covariate")]
    assert (report.episode.drift, report.episode.signalled) == ("label", False)
    assert [project.claim_retraining(report, who) for who in ("a", "a", "b")] == [True, True, False]

    lake.run(9, pipeline="outcomes")
    assert project.monitor("risk").episode is None
    before = lake.run(10, pipeline="outcomes").release.number
    assert project.claim_retraining(project.monitor("risk"), "c")
    lake.run(11, pipeline="outcomes")
    report = project.monitor("risk")
    assert (drifts(report), report.judged) == (PLANTED, 1)
    assert report.episode.periods == (day(8), day(9)) and not project.claim_retraining(report, "d")

    shown = lake.cli("monitor").stdout
    assert "Retraining is due: concept drift since 2024-01-08. Airflow has been told." in shown
    assert "was covariate at 0 labels" in shown
    periods = json.loads(lake.cli("monitor", "risk", "--json").stdout)["monitors"][0]["periods"]
    assert [period["drift"] for period in periods] == PLANTED

    project.rollback(before, reason="wrong labels")
    assert [period.labels for period in project.monitor("risk").periods[-2:]] == [ROWS, 0]


def test_a_view_with_its_own_labels_and_times_and_a_numeric_outcome(lake):
    lake.run(7, 11, pipeline="outcomes")
    lake.model(
        "staging.joined",
        "select s.* exclude (_day), s._day + interval 5 hours as scored_at, o.defaulted::int as loss "
        "from {{ source('raw', 'scores') }} s left join {{ source('raw', 'outcomes') }} o using (id)",
    )
    lake.run(9, pipeline="scores")
    declare(lake, predictions="staging.joined", labels=None, label="loss", day="scored_at", task="regression")
    report = lake.project.monitor("risk")
    assert drifts(report) == PLANTED
    (error,) = lake.column(
        "select sqrt(avg((risk - loss) ** 2)) from staging.joined where day(scored_at) = 9"
    )
    assert report.periods[-1].metrics["rmse"] == pytest.approx(error)
    assert lake.project.monitor("risk").judged == 0


def test_personal_columns_get_no_figures(lake):
    assert "income" in lake.cli("monitor", "--json").stdout
    for name, column in (("scores", "income: double"), ("outcomes", "defaulted: boolean")):
        file = lake.root / f"sources/{name}/{name}.yml"
        file.write_text(
            file.read_text().replace(column, column.replace(": ", ": {tags: [pii], type: ") + "}")
        )
    shown = lake.cli("monitor", "--json").stdout
    assert "income" not in shown and "auc" not in shown and "covariate" in shown


@pytest.mark.slow
def test_mistakes_are_named(lake):
    for changes, message in [
        ({"features": ["incme"]}, "raw.scores has no column 'incme'. Did you mean 'income'?"),
        ({"predictions": "raw.score"}, "there is no table raw.score. Did you mean 'raw.scores'?"),
        ({"features": ["defaulted"]}, "features: 'defaulted' is the label."),
        ({"task": "regression"}, "defaulted is BOOLEAN, and a regression needs a number."),
        ({"day": "age"}, "day: age is DOUBLE, and must be a date or a timestamp."),
        ({"period": "36h"}, "period: give whole days, such as 7d."),
        ({"lable": "x"}, "'lable' is not a setting. Did you mean 'label'?"),
    ]:
        declare(lake, **changes)
        with pytest.raises(ProjectError) as raised, lake.project._context() as context:
            check_monitors(context)
        assert str(raised.value).startswith("monitors/risk.yml:") and str(raised.value).endswith(message)
    assert [problem.file for problem in lake.project.check().problems] == ["monitors/risk.yml"]
    with pytest.raises(UsageError, match="Did you mean 'risk'"):
        lake.project.monitor("risc")
    declare(lake, reference={"from": "2023-12-01", "to": "2023-12-31"})
    assert lake.project.monitor("risk").note == "The reference, 2023-12-01 to 2023-12-31, has under 100 rows."


def verdict(n, drift, decided=True):
    return MonitorVerdict(
        day(n), day(n), day(n), (day(1), day(3)), 1, 1, 1, Judgement(drift, decided), {}, {}
    )


def test_an_episode_needs_complete_periods_and_outlasts_a_wait():
    monitor = Monitor(**MONITOR, retrain_after=2)
    run = [verdict(4, "concept"), verdict(5, "none", decided=False), verdict(6, "label")]
    assert current_episode(monitor, run, ()).periods == (day(4), day(6))
    assert current_episode(monitor, [*run[:2], replace(run[2], last=day(7))], ()) is None
    assert current_episode(monitor, [*run, verdict(7, "covariate")], ()) is None


def test_retraining_during_drift_makes_a_new_normal():
    references, used = References(Monitor(**MONITOR), trained=[day(4), day(6)]), []
    for n, drift in enumerate(["none", "none", "concept", "concept", "none", "none", "none", "none"], 4):
        used.append(tuple(end.day for end in references.before(day(n))))
        references.note(verdict(n, drift))
    assert used == [(1, 3)] * 4 + [(7, 7), (7, 8), (7, 9), (7, 9)]
