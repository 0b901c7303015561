"""Brings a monitor's verdicts up to date with a release. Only periods whose rows have changed are judged again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

import duckdb

from headwater.extensions.features.monitoring.baseline import Baseline
from headwater.extensions.features.monitoring.judging import FEWEST_ROWS, judge
from headwater.extensions.features.monitoring.logs import PredictionLog, columns_in
from headwater.extensions.features.monitoring.references import References
from headwater.extensions.features.monitoring.reports import MonitorReport, stored_report
from headwater.extensions.features.monitoring.spec import Monitor, monitor_file
from headwater.extensions.features.monitoring.summaries import Coding, coding, metrics, summarise
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.project.code import digest
from headwater.project.days import OPEN_END, Span, is_day, shift
from headwater.state import verdicts
from headwater.state.verdicts import Judgement, MonitorVerdict, Revision

_METHOD = 2  # raise it when the statistics change, so that stored verdicts are made again
_NO_BEARING = {"description", "model", "reference", "retrain_on", "retrain_after"}
_REVISIONS_KEPT = 10


def watch(
    draft: Draft, name: str, monitor: Monitor, timezone: str, progress: Callable[[str], None]
) -> MonitorReport:
    """Judge the periods that have changed, store the verdicts, and return the monitor's report."""
    database = draft.lake.database
    earlier = {verdict.first: verdict for verdict in verdicts.stored(database, name)}
    found: list[MonitorVerdict] = []
    if missing := [table for table in monitor.tables if table not in draft.heads]:
        judged, note = 0, f"{missing[0]} is not published yet."
    else:
        columns = columns_in(draft, name, monitor, timezone)
        references = References(monitor, training_days(draft, monitor))
        with draft.lake.connect() as connection:
            log = PredictionLog(connection, draft, monitor, columns)
            periods = _Periods(
                log, monitor, draft.base.release, digest(columns.day, columns.label, columns.features)
            )
            try:
                for span in periods.after(references.begins):
                    progress(f"{name}, {span[0]}")
                    found.append(periods.verdict(span, references.before(span[0]), earlier.get(span[0])))
                    references.note(found[-1])
            except duckdb.Error as error:
                raise duck.explain(error, f"{monitor_file(name)}: ") from None
        judged, note = periods.judged, ""
        if not found:
            note = f"{monitor.predictions} has no day after the reference, which ends on {references.begins}."
    changed = [verdict for verdict in found if verdict != earlier.get(verdict.first)]
    verdicts.store(database, name, changed, earlier.keys() - {verdict.first for verdict in found})
    return replace(stored_report(database, name, monitor), note=note or _lacking(found), judged=judged)


def training_days(draft: Draft, monitor: Monitor) -> list[date]:
    days = draft.days(monitor.model) if monitor.model and monitor.model in draft.heads else []
    return [day for day in days if is_day(day)]


def _lacking(found: list[MonitorVerdict]) -> str:
    if found and found[-1].rows >= FEWEST_ROWS and found[-1].judgement.drift == "unknown":
        return "The reference, {} to {}, has under {} rows.".format(*found[-1].reference, FEWEST_ROWS)
    return ""


@dataclass(frozen=True)
class _Reference:
    """What was learned from one reference span: its bins, its baseline and the model's metrics on it."""

    coded: Coding
    baseline: Baseline
    metrics: dict[str, float]


class _Periods:
    """Judges a monitor's periods, reusing a stored verdict if the files or rows behind it are the same."""

    def __init__(self, log: PredictionLog, monitor: Monitor, release: int, setting: str) -> None:
        self._log, self._monitor, self._release = log, monitor, release
        self._terms = digest(_METHOD, setting, monitor.model_dump_json(exclude=_NO_BEARING))
        self._reference = lru_cache(1)(self._learn)
        self.judged = 0

    def after(self, day: date) -> list[Span]:
        length = self._monitor.period.days
        numbers = {((later - day).days - 1) // length for later in self._log.days if later > day}
        return [(shift(day, n * length + 1), shift(day, (n + 1) * length)) for n in sorted(numbers)]

    def verdict(self, span: Span, reference: Span, earlier: MonitorVerdict | None) -> MonitorVerdict:
        log = self._log
        files = digest(self._terms, span, reference, log.files(span), log.files(reference))
        if earlier and earlier.files == files:
            return earlier
        # Labels come late, so the periods that follow are likely to have changed too.
        log.need((span[0], OPEN_END))
        content = digest(self._terms, span, reference, log.content(span), log.content(reference))
        if earlier and earlier.content == content:
            return replace(earlier, files=files)
        self.judged += 1
        connection, rows, learned = log.connection, log.rows(span), self._reference(reference)
        count, labels, through = connection.execute(
            f"select count(*), count(label), max(day) from {rows}"
        ).fetchall()[0]
        judgement = Judgement("unknown")
        if learned and count:
            summary = summarise(connection, rows, learned.coded, self._monitor.sample)
            judgement = judge(self._monitor, learned.baseline, summary)
        revisions = earlier.earlier if earlier else ()
        if earlier and earlier.judgement.drift != judgement.drift and earlier.labels != labels:
            revisions += (Revision(earlier.release, earlier.labels, earlier.judgement.drift),)
        return MonitorVerdict(
            *span,
            through=through or span[0],
            reference=reference,
            release=self._release,
            rows=count,
            labels=labels,
            judgement=judgement,
            metrics=metrics(connection, rows),
            reference_metrics=learned.metrics if learned else {},
            earlier=revisions[-_REVISIONS_KEPT:],
            subject=self._monitor.subject,
            files=files,
            content=content,
        )

    def _learn(self, span: Span) -> _Reference | None:
        connection, rows = self._log.connection, self._log.rows(span)
        if connection.execute(f"select count(*) from {rows}").fetchall()[0][0] < FEWEST_ROWS:
            return None
        coded = coding(connection, rows)
        baseline = Baseline(coded).fit(summarise(connection, rows, coded, self._monitor.sample))
        return _Reference(coded, baseline, metrics(connection, rows))
