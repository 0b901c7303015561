"""The tasks of a pipeline's DAG: one for each stage, one that publishes, and one that fails if a day is held."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow.sdk import PokeReturnValue, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from headwater.airflow.alerts import Notifier, alert, alert_of_held_days
from headwater.airflow.assets import announce, outlets
from headwater.airflow.messages import IN_FULL, explain_held, explain_waiting
from headwater.airflow.requests import DagRequest, log, request
from headwater.airflow.schedules import date_runs_by_their_day
from headwater.project.days import OPEN_END, day_spans, describe_days, parse_day

if TYPE_CHECKING:
    from headwater.execute.results import RunResult, StageResult
    from headwater.state.findings import Finding
    from headwater.state.outcomes import Outcome

_UNSETTLED = "unsettled"
_RELEASES_SEARCHED = 200
_NEVER = 10**9  # seconds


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

    The DAG fires as its schedule says, and each run's logical date is on the day that it takes: the day before.

    notify: Airflow notifiers, told of new incidents and late sources. Their templates can use `headwater.event`,
        `headwater.pipeline`, `headwater.summary` and `headwater.message`.
    wait, look_every: how long a day waits for its files, and how often it looks. It holds no worker in between.
    last_day: for a feed that has ended. A scheduled run for a later day is skipped, and any other fails at once.
    """
    notifiers = notify if isinstance(notify, Sequence) else [notify]
    ends = parse_day(last_day) if last_day else OPEN_END

    # A sensor frees its worker between two looks. These give up by themselves, so that they can say what is missing.
    sensor = partial(task.sensor, mode="reschedule", poke_interval=look_every.total_seconds(), timeout=_NEVER)

    @sensor()
    def ingest() -> PokeReturnValue:
        with request(project) as asked:
            if asked.first > ends:
                stop = AirflowSkipException if asked.scheduled else AirflowFailException
                raise stop(f"{pipeline} ended on {ends}, so it has no {asked.first}. Give an earlier day.")
            staged = _stage(asked, pipeline, "ingest", None)
            if not (staged and staged.waiting):
                return PokeReturnValue(True, staged.run_id if staged else "")
            why = "\n".join(map(str, staged.findings[:IN_FULL]))
            if _time_waited() >= wait:
                message = (
                    f"{pipeline} gave up waiting for {describe_days(staged.waiting)} after {wait}\n{why}"
                )
                alert(notifiers, "late", pipeline, message)
                raise AirflowFailException(message)
            _alert_of_late_sources(asked, pipeline, staged.findings, notifiers)
        return PokeReturnValue(False)

    @task
    def stage(through: str, resume: str) -> str:
        with request(project) as asked:
            staged = _stage(asked, pipeline, through, resume)
        return staged.run_id if staged else ""

    @sensor(outlets=outlets(pipeline, project))
    def publish(resume: str) -> PokeReturnValue:
        context = get_current_context()
        with request(project) as asked:
            opened, waited = asked.project, _time_waited()
            results = _publish_arrivals(asked, pipeline) if waited else _finish(asked, pipeline, resume)
            found = [outcome for result in results for outcome in result.days]
            alert_of_held_days(opened, pipeline, found, notifiers)
            days = _unsettled(asked, pipeline) if waited else found
            waiting = [o for o in days if o.status == "waiting" and asked.first <= o.day <= ends]
            if waiting and asked.has_stages and waited < wait:
                log.info("Still waiting for %s.", describe_days(outcome.day for outcome in waiting))
                findings = [finding for outcome in waiting for finding in outcome.findings]
                _alert_of_late_sources(asked, pipeline, findings, notifiers)
                return PokeReturnValue(False)
            messages = {"held": explain_held(opened, pipeline, days), "waiting": explain_waiting(days)}
            failed_hooks = results[-1].failed_hooks if results else ()
            messages["hooks"] = "\n".join(f"Failed after the release: {why}" for why in failed_hooks)
            # An earlier look or try may have published too.
            recent = opened.releases(None if waited else _RELEASES_SEARCHED)
            releases = [release for release in recent if release.parent == opened.parent]
        context["ti"].xcom_push(_UNSETTLED, {status: text for status, text in messages.items() if text})
        if not releases:
            raise AirflowSkipException("There is no new release.")  # so that no asset is updated
        for release in reversed(releases):
            log.info("Release %s: %s", release.number, describe_days(release.days))
        announce(context["outlet_events"], pipeline, project, releases)
        return PokeReturnValue(True, releases[0].number)

    # A task that fails updates no asset, so the days that were published must not share one with those held.
    @task(trigger_rule="none_failed")
    def verdict(publisher: str) -> None:
        messages = get_current_context()["ti"].xcom_pull(task_ids=publisher, key=_UNSETTLED)
        if messages is None:
            raise AirflowSkipException("Nothing was run.")
        for line in "\n".join(messages.values()).splitlines():
            log.error("%s", line)
        if "waiting" in messages:
            alert(notifiers, "late", pipeline, messages["waiting"])
        if messages:
            raise AirflowFailException(next(iter(messages.values())).partition("\n")[0])

    staged: Any = ingest()
    for name in ("spark", "dbt"):
        staged = stage.override(task_id=name)(name, staged)
    published: Any = publish(staged)
    published.operator.dag.tags.add(f"headwater:{pipeline}")
    date_runs_by_their_day(published.operator.dag, project)
    return published >> verdict(published.operator.task_id)


def _stage(asked: DagRequest, pipeline: str, through: str, resume: str | None) -> "StageResult | None":
    """Run one stage and log its findings, or return None if the request has no stages.

    A failed check does not stop the later stages, so that a held day shows all its findings at once.
    """
    if not asked.has_stages:
        return None
    staged = asked.project.stage(
        pipeline, through, asked.first, asked.last, force=asked.force, refetch=asked.refetch, resume=resume
    )
    for finding in staged.findings:
        (log.error if finding.holds else log.warning)("%s %s", finding, finding.detail)
    return staged


def _finish(asked: DagRequest, pipeline: str, resume: str) -> list["RunResult"]:
    """Carry out the repair, approval or run that was asked for, and publish it."""
    project, days = asked.project, (asked.first, asked.last)
    if asked.repair:
        result = project.repair(
            asked.repair, *days, force=asked.force, refetch=asked.refetch, pipeline=pipeline
        ).result
        return [result] if result else []
    if asked.approved:
        return [project.run_approved(pipeline, *days)]
    return [project.run(pipeline, *days, force=asked.force, refetch=asked.refetch, resume=resume)]


def _publish_arrivals(asked: DagRequest, pipeline: str) -> list["RunResult"]:
    """Run those of the run's waiting days whose files have come."""
    waiting = [outcome.day for outcome in _unsettled(asked, pipeline) if outcome.status == "waiting"]
    found: list[RunResult] = []
    for first, last in day_spans(waiting):
        # Unlike a run, a stage that finds no file leaves no record.
        staged = asked.project.stage(
            pipeline, "ingest", first, last, force=asked.force, refetch=asked.refetch
        )
        if not staged.waiting:
            found.append(
                asked.project.run(
                    pipeline, first, last, force=asked.force, refetch=asked.refetch, resume=staged.run_id
                )
            )
    return found


def _unsettled(asked: DagRequest, pipeline: str) -> list["Outcome"]:
    """Return the run's days that are held or waiting now. People and other runs may have settled some."""
    (status,) = asked.project.status(pipeline).pipelines
    return [
        outcome for outcome in (*status.held, *status.waiting) if asked.first <= outcome.day <= asked.last
    ]


def _time_waited() -> timedelta:
    """Return the time since this sensor's first look, which is zero during that look."""
    context = get_current_context()
    began = context["ti"].get_first_reschedule_date(context)
    return datetime.now(UTC) - began if began else timedelta()


def _alert_of_late_sources(
    asked: DagRequest, pipeline: str, waits: Sequence["Finding"], notifiers: Sequence[Notifier]
) -> None:
    """Alert once for each of the missing sources that is past its `fresh_within`."""
    missing, why = {finding.check.table for finding in waits}, "\n".join(map(str, waits[:IN_FULL]))
    for late in asked.project.status(pipeline).pipelines[0].late_sources:
        if late.source in missing and late.day >= asked.first and asked.project.is_news(late):
            due = f"{late.source} is late: {late.day} was due by {late.due_at:%Y-%m-%d %H:%M %Z}"
            alert(notifiers, "late", pipeline, f"{due}\n{why}")
