"""Writes a new source from a feed's files or address: its contract, suite, staging model and DAG."""

import json
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from headwater.authoring.files import add_files, column_lines, comment, inline, require_name, template
from headwater.authoring.landing import Landing, calendar_of, days_without_file, find_landing
from headwater.authoring.proposal import ContractProposal, propose
from headwater.authoring.web_source import WebRequest, sample_address
from headwater.ingest.sampling import SurveyedFeed, survey_files
from headwater.lake.duck import quote
from headwater.plan.definitions import has_dbt
from headwater.project.contracts import contract_files
from headwater.project.days import shift
from headwater.project.errors import UsageError
from headwater.project.phrases import count, some
from headwater.project.settings import Settings

# In a column of numbers or dates, these can only mean null. A dash or "None" is left out, as it may mean zero.
_SURE_NULLS = ["NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "\\N"]
_MAX_UNREADABLE_LISTED = 5


def new_source(
    settings: Settings,
    name: str,
    sample: Path | WebRequest,
    sheet: str | None = None,
    encoding: str | None = None,
) -> tuple[list[str], date | None]:
    """Write the files of the source PIPELINE.NAME. Return their paths, and the sample's day if it has one.

    `sample` is one of the feed's files, a folder or a glob of them, or an HTTP address.
    """
    pipeline, dot, source = name.partition(".")
    if not dot:
        raise UsageError(f"Name the source as PIPELINE.NAME, such as shop.{name}.")
    require_name(pipeline), require_name(source)
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise UsageError(
            f"'{encoding}' is not an encoding. Use a name such as cp932 or iso-8859-2."
        ) from None
    for existing in contract_files(settings.root):
        if existing.stem == source:
            raise UsageError(f"raw.{source} is already loaded by {existing.relative_to(settings.root)}.")
    with TemporaryDirectory() as scratch:
        if isinstance(sample, WebRequest):
            fetched = sample_address(sample, settings, Path(scratch))
            landing, connector = Landing(sample.url, [fetched.sample]), fetched.settings
        else:
            landing = find_landing(settings.root, sample)
            connector = f"path: {inline(landing.path)}"
        surveyed = survey_files(landing.samples, settings.timezone, sheet, encoding)
    proposal, day = propose(surveyed), landing.day
    files = {
        f"sources/{pipeline}/{source}.yml": _contract(connector, landing, surveyed, proposal),
        f"expectations/raw/{source}.json": _suite(source, proposal, daily=bool(day)),
    }
    if has_dbt(settings):
        files[f"dbt_project/models/staging/stg_{source}.sql"] = _staging_model(source, proposal.columns)
    return add_files(settings.root, files | dag_file(settings, pipeline, day)), day


def dag_file(settings: Settings, pipeline: str, day: date | None) -> dict[str, str]:
    """Return the text of a new pipeline's DAG by its path, or nothing if the pipeline exists. It starts after `day`."""
    path = f"dags/{pipeline}.py"
    if (settings.root / path).exists() or any((settings.root / "sources" / pipeline).glob("*.y*ml")):
        return {}
    start = shift(day, 1) if day else date(2000, 1, 1)
    when = f"{start.year}, {start.month}, {start.day}"
    return {path: template("dag.py", pipeline=pipeline, start=when, timezone=settings.timezone)}


def _contract(connector: str, landing: Landing, surveyed: SurveyedFeed, proposal: ContractProposal) -> str:
    columns, notes = proposal.columns, proposal.notes
    timed = [
        name for name, column in columns.items() if column["type"] in ("date", "timestamp", "timestamp_ntz")
    ]
    load = "load: daily  # or snapshot, if each file is the whole table; or merge, to upsert by key"
    if landing.day is None:
        load = "load: snapshot  # its path has no date, so each version of the file replaces the table"
        load += (
            f"\n# day_from: {inline(timed[0])}  # in place of load, splits one growing file into days"
            if timed
            else ""
        )
    settings = [f"{key}: {inline(value)}" for key, value in surveyed.settings.items()]
    settings.append(f"non_text_null_values: {inline(_SURE_NULLS)}  # null, in columns that are not text")
    if undecided := [name for name, note in notes.items() if "'dates'" in note]:
        settings.append(
            f"# dates: day_first  # or month_first; then change the type of {', '.join(undecided)} from text"
        )
    if proposal.allow_empty:
        settings.append("allow_empty: true  # several of its files have no rows")
    return template(
        "contract.yml",
        connector=connector,
        load=load,
        reading="\n".join(settings),
        key=inline([proposal.key or "COLUMN"]),
        delivered=_delivered(landing.days),
        evidence="\n".join(map(comment, _evidence(landing, surveyed))),
        columns="\n".join(column_lines(columns, notes)),
    )


def _delivered(days: list[date]) -> str:
    """Return the contract's lines about its calendar: the one that these days show, or else a hint."""
    calendar = calendar_of(days) if days else "daily"
    lines = [
        "# delivered: weekdays  # or a cron line; other days never wait for a file"
        if calendar == "daily"
        else f"delivered: {inline(calendar)}  # no file is there for any other day, so those never wait for one"
    ]
    if missing := days and days_without_file(calendar, days):
        lines.append(f"# There is no file for {some(missing, 3)}. Such a day waits, unless:")
    return "\n".join(lines)


def _evidence(landing: Landing, surveyed: SurveyedFeed) -> list[str]:
    """Return the lines that say which files the columns were proposed from."""
    read, days = len(surveyed.files), landing.days
    rows = count(surveyed.table.values, "row")
    files = (
        count(read, "file") if read == len(landing.samples) else f"{read:,} of {len(landing.samples):,} files"
    )
    span = f", from {days[0]} to {days[-1]}" if len(days) > 1 else ""
    unreadable = list(surveyed.unreadable.items())
    lines = [f"Types are proposed from {rows} in {files}{span}."]
    lines += [f"Left out: {sample.path.name} {why}." for sample, why in unreadable[:_MAX_UNREADABLE_LISTED]]
    if len(unreadable) > _MAX_UNREADABLE_LISTED:
        lines.append(f"In all, {len(unreadable):,} files could not be read.")
    return lines


def _suite(source: str, proposal: ContractProposal, *, daily: bool) -> str:
    """Return a suite of warnings only, since the files so far cannot show what must always hold."""
    checks = [
        ("expect_column_values_to_not_be_null", {"column": name, "mostly": 0.9}) for name in proposal.filled
    ]
    # An undated file may later be split into days with `day_from`, so its size is no guide to a day's.
    least = proposal.fewest_rows // 10 if daily else 1
    checks.append(("expect_table_row_count_to_be_between", {"min_value": least}))
    listed = ",\n".join(
        f"    {json.dumps({'type': kind, 'kwargs': arguments, 'severity': 'warning'})}"
        for kind, arguments in checks
    )
    return f'{{\n  "name": "raw.{source}",\n  "expectations": [\n{listed}\n  ]\n}}\n'


def _staging_model(source: str, columns: dict[str, Any]) -> str:
    reserved = {
        word
        for (word,) in duckdb.execute(
            "select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'"
        ).fetchall()
    }
    names = [quote(name) if name in reserved else name for name in (*columns, "_day", "_row_id")]
    return template("staging.sql", columns=",\n    ".join(names), source=source)
