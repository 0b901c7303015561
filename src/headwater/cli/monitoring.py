"""The command that reports models' drift."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import jsonable, print_json, table_lines
from headwater.cli.terminal import printable

if TYPE_CHECKING:
    from headwater.extensions.features.monitoring.reports import MonitorReport


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--last", default=12, type=click.IntRange(1), metavar="N", help="How many periods to list; 12 by default."
)
@json_option
def monitor(names: tuple[str, ...], last: int, as_json: bool) -> None:
    """Tell whether models' data has drifted, and in which way."""
    project = open_project()
    with working(project):
        reports = [project.monitor(name) for name in names or project.monitors()]
    if as_json:
        print_json({"monitors": list(map(_document, reports))})
    elif reports:
        click.echo("\n\n".join("\n".join(_lines(report, last)) for report in reports))
    else:
        click.echo(
            "There are no monitors. Each is a file, monitors/NAME.yml: see Headwater's docs/monitoring.md."
        )


def _document(report: MonitorReport) -> dict[str, Any]:

    document: dict[str, Any] = jsonable(report)
    for period in document["periods"]:
        period.update(period.pop("judgement"))
        del period["subject"], period["files"], period["content"]
    return document


def _lines(report: MonitorReport, last: int) -> list[str]:
    from headwater.extensions.features.monitoring.wording import evidence, standing

    lines, periods = [report.name], report.periods[-last:]
    if periods:
        latest = periods[-1]
        names = list(dict.fromkeys(name for period in periods for name in period.metrics))
        usual = "".join(f", {name} {value:.3g}" for name, value in latest.reference_metrics.items())
        lines[0] += f", now against {latest.reference[0]} to {latest.reference[1]}{usual}"
        rows = [
            (
                f"{period.first} to {period.through}",
                period.rows,
                period.labels,
                *(f"{period.metrics[name]:#.3g}" if name in period.metrics else "" for name in names),
                standing(period),
                evidence(period),
            )
            for period in periods
        ]
        lines += table_lines(("period", "rows", "labels", *names, "drift", "evidence"), rows)
    if report.note:
        lines.append(printable(report.note))
    if episode := report.episode:
        told = " Airflow has been told." if episode.signalled else ""
        lines.append(f"Retraining is due: {episode.drift} drift since {episode.first}.{told}")
    return lines
