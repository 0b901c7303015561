"""From one sample file to a pipeline that runs: contract, suite, staging model and DAG."""

import glob
import json
import re
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from string import Template
from typing import Any

import duckdb

from headwater.authoring.files import add_files, column_lines, inline, require_name
from headwater.ingest.loose import survey_alone
from headwater.ingest.survey import Survey
from headwater.lake.duck import quote
from headwater.project.contracts import contract_files
from headwater.project.days import shift
from headwater.project.errors import UsageError
from headwater.project.settings import Settings

_TEMPLATES = Path(__file__).with_name("templates")
_YEAR = r"(?:19|20)\d\d"
# Each is a date in a path, with the formats that it may be in.
_DATES_IN_PATHS = (
    (rf"{_YEAR}([-_./]?)\d\d\1\d\d", ("%Y{0}%m{0}%d",)),
    (rf"\d\d([-_.])\d\d\1{_YEAR}", ("%d{0}%m{0}%Y", "%m{0}%d{0}%Y")),
    (rf"year={_YEAR}(/)month=\d\d/day=\d\d", ("year=%Y/month=%m/day=%d",)),
)


def new_source(
    settings: Settings, name: str, sample: Path, sheet: str | None = None
) -> tuple[list[str], date | None]:
    """Returns the files written, and the sample's day if its path has one."""
    pipeline, dot, source = name.partition(".")
    if not dot:
        raise UsageError(f"Name the source as PIPELINE.NAME, such as shop.{name}.")
    require_name(pipeline), require_name(source)
    if not sample.is_file():
        raise UsageError(f"There is no file {sample}.")
    for existing in contract_files(settings.root):
        if existing.stem == source:
            raise UsageError(f"raw.{source} is already loaded by {existing.relative_to(settings.root)}.")
    path, day = _path_pattern(settings.root, sample)
    table, reading = survey_alone(sample, settings.timezone, sheet)
    columns, notes = table.columns()
    files = {
        f"sources/{pipeline}/{source}.yml": _contract(path, day, reading, columns, notes),
        f"expectations/raw/{source}.json": _suite(source, table, columns, daily=bool(day)),
    }
    if (settings.dbt_project / "dbt_project.yml").exists():
        files[f"dbt_project/models/staging/stg_{source}.sql"] = _staging_model(source, columns)
    if not (settings.root / f"dags/{pipeline}.py").exists() and not any(
        (settings.root / "sources" / pipeline).glob("*.y*ml")
    ):
        start = shift(day, 1) if day else date(2000, 1, 1)
        when = f"{start.year}, {start.month}, {start.day}"
        files[f"dags/{pipeline}.py"] = template(
            "dag.py", pipeline=pipeline, start=when, timezone=settings.timezone
        )
    return add_files(settings.root, files), day


def template(file: str, **values: str) -> str:
    return Template((_TEMPLATES / f"{file}.txt").read_text(encoding="utf-8")).substitute(values)


def _path_pattern(root: Path, sample: Path) -> tuple[str, date | None]:
    absolute = sample.parent.resolve() / sample.name
    # Above the project, or more than a few folders up, a date is not the delivery's.
    kept = root if absolute.is_relative_to(root) else absolute.parents[min(3, len(absolute.parents) - 1)]
    text = absolute.relative_to(kept).as_posix()
    if re.search("[{}]", absolute.as_posix()):
        raise UsageError(f"A contract's path cannot hold braces. Rename {sample}.")
    prefix = "" if kept == root else glob.escape(kept.as_posix().rstrip("/")) + "/"
    for pattern, forms in _DATES_IN_PATHS:
        for match in reversed(list(re.finditer(rf"(?<!\d){pattern}(?=\d{{4}}(\d\d)?\D|\D|$)", text))):
            readings = _readings([match[0]], [form.format(match[1]) for form in forms])
            if len(readings) > 1:
                named = (re.search(pattern, other.name) for other in absolute.parent.iterdir())
                readings = _readings([match[0], *(found[0] for found in named if found)], list(readings))
            if len(readings) > 1:
                raise UsageError(
                    f"The date in {sample.name} could be day-first or month-first, and no file beside it shows "
                    "which. Give a file from after the 12th of a month."
                )
            for form, day in readings.items():
                placeholder = "{date}" if form == "%Y-%m-%d" else f"{{date:{form}}}"
                # A time of day, or a part's number, differs from one delivery to the next.
                stem, dot, suffix = glob.escape(text[match.end() :]).partition(".")
                after = re.sub(r"(?<![A-Za-z])\d+|(?<=T)\d+", "*", stem) + dot + suffix
                return prefix + (glob.escape(text[: match.start()]) + placeholder + after).replace(
                    match[0], placeholder
                ), day
    return prefix + glob.escape(text), None


def _readings(texts: list[str], forms: list[str]) -> dict[str, date]:
    """The first text's date under each format that fits them all."""
    readings = {}
    for form in forms:
        with suppress(ValueError):
            readings[form] = min((n, datetime.strptime(text, form).date()) for n, text in enumerate(texts))[1]  # noqa: DTZ007
    return readings


def _contract(
    path: str, day: date | None, reading: dict[str, str], columns: dict[str, Any], notes: dict[str, str]
) -> str:
    timed = [name for name, column in columns.items() if column["type"] in ("date", "timestamp")]
    load = "load: daily  # or snapshot, if each file is the whole table; or merge, to upsert by key"
    if day is None:
        load = "load: snapshot  # its path has no date, so each version of the file replaces the table"
        load += (
            f"\n# day_from: {inline(timed[0])}  # in place of load, splits one growing file into days"
            if timed
            else ""
        )
    settings = [f"{key}: {inline(value)}\n" for key, value in reading.items()]
    if undecided := [name for name, note in notes.items() if "'dates'" in note]:
        settings.append(
            f"# dates: day_first  # or month_first; then change the type of {', '.join(undecided)} from text\n"
        )
    return template(
        "contract.yml",
        path=inline(path),
        load=load,
        reading="".join(settings),
        key=inline(list(columns)[:1]),
        columns="\n".join(column_lines(columns, notes)),
    )


def _suite(source: str, table: Survey, columns: dict[str, Any], *, daily: bool) -> str:
    """Only warnings: one file cannot show what must always hold."""
    filled = [
        name
        for name, seen in zip(columns, table.fields.values(), strict=True)
        if seen.values == table.values > 0 and not seen.markers
    ]
    checks = [("expect_column_values_to_not_be_null", {"column": name, "mostly": 0.9}) for name in filled]
    # A file with no date may yet be split into days by `day_from`, so its size says nothing of theirs.
    checks.append(("expect_table_row_count_to_be_between", {"min_value": table.values // 10 if daily else 1}))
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
