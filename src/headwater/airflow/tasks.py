"""The tasks of a pipeline's DAG: one for each stage, one that publishes, and one that fails if a day is held."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow.sdk import PokeReturnValue, get_current_context, task
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from headwater.airflow.alerts import Notifier, alert
from headwater.airflow.assets import announce, outlets
from headwater.airflow.requests import Request, log, request
from headwater.project.days import describe_days, parse_day

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.records.outcomes import Outcome
    from headwater.run.runner import RunResult, StageResult

_UNSETTLED = "unsettled"
_DAYS_IN_FULL = 5
_RELEASES_SEARCHED = 200
_NEVER = 10**9  # seconds; the sensor gives up by itself, so that it can say what is missing


def pipeline_tasks(
    pipeline: str,
    project: str | PathLike[str],
    *,
    notify: Notifier | Sequence[Notifier] = (),
    wait: timedelta = timedelta(hours=12),
    look_every: timedelta = timedelta(minutes=2),
    last_day: date | str | None = None,
) -> Any:
    """Add a pipeline's tasks to the current DAG, and return the last. `project` is any path in the project.

    notify: Airflow notifiers, told of held days and late sources. Their templates can use `headwater.event`,
        `headwater.pipeline`, `headwater.summary` and `headwater.message`.
    wait, look_every: how long a day waits for its files, and how often it looks. It holds no worker in between.
    last_day: for a feed that has ended. A scheduled run for a later day is skipped, and any other fails at once.
    """
    notifiers = notify if isinstance(notify, Sequence) else [notify]
    ends = parse_day(last_day) if last_day else date.max

    @task.sensor(mode="reschedule", poke_interval=look_every.total_seconds(), timeout=_NEVER)
    def ingest() -> PokeReturnValue:
        with request(project) as asked:
            if asked.first > ends:
                stop = AirflowSkipException if asked.scheduled else AirflowFailException
                raise stop(f"{pipeline} ended on {ends}, so it has no {asked.first}. Give an earlier day.")
            staged = _stage(asked, pipeline, "ingest", None)
            if staged and staged.waiting:
                _keep_waiting(asked, pipeline, staged, notifiers, wait)
        return PokeReturnValue(not (staged and staged.waiting), staged.run_id if staged else "")

    @task
    def stage(through: str, resume: str) -> str:
        with request(project) as asked:
            staged = _stage(asked, pipeline, through, resume)
        return staged.run_id if staged else ""

    @task(outlets=outlets(pipeline, project))
    def publish(resume: str) -> int:
        context = get_current_context()
        with request(project) as asked:
            opened, result = asked.project, _finish(asked, pipeline, resume)
            days = result.days if result else ()
            unsettled = {
                status: [day for day in days if day.status == status] for status in ("held", "waiting")
            }
            messages = {
                status: "\n".join(_explain(opened, found)) for status, found in unsettled.items() if found
            }
            # An earlier try may have published, and died before it could tell Airflow.
            releases = [r for r in opened.releases(_RELEASES_SEARCHED) if r.parent == opened.parent]
        if days and unsettled["waiting"] == list(days):
            raise AirflowException(messages["waiting"])  # its files were there a moment ago, so it is retried
        context["ti"].xcom_push(_UNSETTLED, messages)
        if not releases:
            raise AirflowSkipException("There is no new release.")  # so that no asset is updated
        log.info("Release %s: %s", releases[0].number, describe_days(releases[0].days))
        announce(context["outlet_events"], pipeline, project, releases)
        return releases[0].number

    # A task that fails updates no asset, so the days that were published must not share one with those held.
    @task(trigger_rule="none_failed")
    def verdict(publisher: str) -> None:
        messages = get_current_context()["ti"].xcom_pull(task_ids=publisher, key=_UNSETTLED)
        if messages is None:
            raise AirflowSkipException("Nothing was run.")
        for line in "\n".join(messages.values()).splitlines():
            log.error("%s", line)
        for status, message in messages.items():
            alert(notifiers, "held" if status == "held" else "late", pipeline, message)
        if messages:
            raise AirflowFailException(next(iter(messages.values())).partition("\n")[0])

    staged: Any = ingest()
    for name in ("spark", "dbt"):
        staged = stage.override(task_id=name)(name, staged)
    published: Any = publish(staged)
    published.operator.dag.tags.add(f"headwater:{pipeline}")
    return published >> verdict(published.operator.task_id)


def _stage(asked: Request, pipeline: str, through: str, resume: str | None) -> "StageResult | None":
    """A failed gate does not stop the stages, so that a held day shows all its findings at once."""
    if not asked.has_stages:
        return None
    staged = asked.project.stage(pipeline, through, asked.first, asked.last, force=asked.force, resume=resume)
    for finding in staged.findings:
        (log.error if finding.holds else log.warning)("%s %s", finding, finding.detail)
    return staged


def _finish(asked: Request, pipeline: str, resume: str) -> "RunResult | None":
    project, days = asked.project, (asked.first, asked.last)
    if asked.repair:
        return project.repair(asked.repair, *days, force=asked.force, pipeline=pipeline).result
    if asked.approved:
        return project.run_approved(pipeline, *days)
    return project.run(pipeline, *days, force=asked.force, resume=resume)


def _keep_waiting(
    asked: Request, pipeline: str, staged: "StageResult", notifiers: Sequence[Notifier], wait: timedelta
) -> None:
    context, project = get_current_context(), asked.project
    why = "\n".join(map(str, staged.findings[:_DAYS_IN_FULL]))
    began = context["ti"].get_first_reschedule_date(context)
    if (datetime.now(UTC) - began if began else timedelta()) >= wait:
        message = f"{pipeline} gave up waiting for {describe_days(staged.waiting)} after {wait}\n{why}"
        alert(notifiers, "late", pipeline, message)
        raise AirflowFailException(message)
    missing = {finding.check.table for finding in staged.findings}
    for late in project.status(pipeline).pipelines[0].late_sources:
        if late.source in missing and late.day >= asked.first and project.is_news(late):
            due = f"{late.source} is late: {late.day} was due by {late.due_at:%Y-%m-%d %H:%M %Z}"
            alert(notifiers, "late", pipeline, f"{due}\n{why}")


def _explain(project: "Project", days: Sequence["Outcome"]) -> Iterator[str]:
    for day in days[:_DAYS_IN_FULL]:
        for finding in (f for f in day.findings if f.holds or day.status == "waiting"):
            yield f"{day.day} is {day.status}: {finding}"
        if day.status == "held" and (cause := project.cause(day)):
            yield f"Likely cause: {cause}"
    if rest := days[_DAYS_IN_FULL:]:
        yield f"Also {rest[0].status}: {describe_days(day.day for day in rest)}"
