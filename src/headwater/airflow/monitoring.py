"""The tasks that watch a model and retrain it, and the Asset between them."""

from os import PathLike
from typing import Any

from airflow.sdk import Asset, AssetAlias, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from headwater.airflow.assets import announce_tables, asset
from headwater.airflow.requests import log, opened


def retraining_asset(monitor: str, project: str | PathLike[str]) -> Asset:
    """Return the Asset that a monitor updates once in each episode of drift. `project` is any path in the project."""
    return asset(f"monitors/{monitor}/retrain", project)


def monitor_task(monitor: str, project: str | PathLike[str]) -> Any:
    """Add `headwater monitor NAME` to the current DAG. Its XCom is whether it signalled."""
    signal = retraining_asset(monitor, project)
    # A task updates its own outlets whenever it succeeds, but an alias's only when it says so.
    alias = AssetAlias(f"{signal.name}/signal")

    @task(task_id=f"monitor_{monitor}", outlets=[alias])
    def watch() -> bool:
        from headwater.extensions.features.monitoring.wording import evidence, standing

        context = get_current_context()
        run = context["dag_run"]
        with opened(project) as found:
            report = found.monitor(monitor)
            # A retry is the same sender, since the try before may have died before it could tell Airflow.
            is_news = found.claim_retraining(report, f"{run.dag_id} {run.run_id} {run.clear_number}")
        for period in report.periods[-3:]:
            log.info("%s to %s: %s. %s", period.first, period.through, standing(period), evidence(period))
        if report.note:
            log.warning("%s", report.note)
        if is_news and (episode := report.episode):
            log.warning("Retraining is due: %s drift since %s.", episode.drift, episode.first)
            extra = {"drift": episode.drift, "from": str(episode.first), "to": str(episode.last)}
            context["outlet_events"][alias].add(signal, extra={"monitor": monitor, **extra})
        return is_news

    return watch()


def retraining_task(model: str, project: str | PathLike[str]) -> Any:
    """Add `headwater retrain MODEL` to the current DAG. It updates the assets of the tables that it changes."""
    alias = AssetAlias(f"{asset(model, project).name}/retrained")

    @task(task_id=f"retrain_{model.replace('.', '_')}", outlets=[alias])
    def retrain() -> int | None:
        with opened(project) as found:
            result = found.retrain(model)
        if not result.settled:
            errors = (str(finding) for day in result.days for finding in day.findings if finding.holds)
            raise AirflowFailException(f"The new version of {model} is held: {next(errors, 'see its day')}")
        if not (release := result.release):
            log.info("%s is already trained through the latest day.", model)
            return None
        announce_tables(get_current_context()["outlet_events"][alias], project, [release])
        return release.number

    return retrain()
