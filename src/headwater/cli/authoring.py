"""The commands that add to a project and validate it."""

import glob
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import print_json, show
from headwater.cli.terminal import printable
from headwater.project.phrases import count, some

if TYPE_CHECKING:
    from headwater.authoring.dbt_contracts import WrittenContracts


@click.group()
def new() -> None:
    """Add a source or a Spark job, ready to run."""


@new.command()
@click.argument("name", metavar="PIPELINE.NAME")
@click.option(
    "--from",
    "sample",
    required=True,
    metavar="FILE|URL|dbt",
    help="One delivery, where it lands, or a folder or glob of them. Other days' files are read too. "
    "Or the address of an API or a file. Or `dbt`, with only PIPELINE as the name, for a contract for each "
    "source that the dbt project declares.",
)
@click.option("--sheet", help="The sheet to read, or a pattern such as '2026-*' for several.")
@click.option("--encoding", help="The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.")
@click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="A header to send to the URL. Write a secret as ${VARIABLE}, in single quotes.",
)
@click.option(
    "--records", metavar="PATH", help="Where the records are, if the URL's answer has several lists."
)
@click.option(
    "--date",
    "when",
    type=click.DateTime(["%Y-%m-%d"]),
    help="The day to sample, if the URL has {date}. The default is yesterday.",
)
@json_option
def source(
    name: str,
    sample: str,
    sheet: str | None,
    encoding: str | None,
    headers: tuple[str, ...],
    records: str | None,
    when: datetime | None,
    as_json: bool,
) -> None:
    """Write a contract, a suite, a staging model and, for a new pipeline, its DAG."""
    from headwater.authoring.web_source import is_address

    if not all(":" in header for header in headers):
        raise click.BadParameter("Write it as 'NAME: VALUE'.", param_hint="--header")
    project = open_project()
    if sample == "dbt" and "." not in name:
        if sheet or encoding or headers or records or when:
            raise click.UsageError("--from dbt takes no other option but --json.")
        _wrote_from_dbt(project.new_sources_from_dbt(name), name, as_json)
        return
    # With -C, a relative path may be meant from the project.
    is_here = is_address(sample) or Path(sample).exists() or next(glob.iglob(sample, recursive=True), None)
    files, day = project.new_source(
        name,
        sample if is_here else project.settings.root / sample,
        sheet=sheet,
        encoding=encoding,
        headers={key.strip(): value.strip() for key, value in (header.split(":", 1) for header in headers)},
        records=records,
        day=when.date() if when else None,
    )
    _wrote(
        files,
        as_json,
        f"Read the contract, then: headwater run {name.partition('.')[0]} --date {day or 'YYYY-MM-DD'}",
    )


@new.command()
@click.argument("name")
@click.option(
    "--from", "reads", multiple=True, metavar="TABLE", help="A table that it reads. The default is raw.NAME."
)
@json_option
def job(name: str, reads: tuple[str, ...], as_json: bool) -> None:
    """Write a Spark job that builds clean.NAME, with its suite and a test."""
    _wrote(open_project().new_job(name, reads), as_json, f"dbt reads it as source('clean', '{name}').")


@click.command()
@json_option
def check(as_json: bool) -> None:
    """Validate contracts, suites, jobs, dbt and DAGs without building anything, and name each job's engine."""
    from headwater.spark.engines import SPARK, has_java, how_to_get_java

    project = open_project()
    with working(project):
        checked = project.check()
    if as_json:
        problems, engines = ([vars(item) for item in found] for found in (checked.problems, checked.engines))
        print_json(
            {
                "tables": checked.tables,
                "problems": problems,
                "engines": engines,
                "unchecked": checked.unchecked,
            }
        )
    else:
        for job in checked.engines:
            click.echo(
                printable(f"{job.table} runs on {job.engine or 'an engine that its run decides'}: {job.why}.")
            )
        if any(job.engine == SPARK for job in checked.engines) and not (
            project.settings.spark_is_remote or has_java()
        ):
            click.echo(how_to_get_java())
        if checked.unchecked:
            click.echo(
                printable(
                    f"Only a run can check the columns of {count(len(checked.unchecked), 'model')}: "
                    f"{some(checked.unchecked, 5)}."
                )
            )
        lines = [printable(str(problem)) for problem in checked.problems]
        click.echo("\n".join(lines) or f"No problems in the definitions of {checked.tables} tables.")
    sys.exit(1 if checked.problems else 0)


@click.group()
def contract() -> None:
    """Exchange contracts in the Open Data Contract Standard, version 3."""


@contract.command("export")
@click.argument("name", metavar="SOURCE")
@json_option
def export_(name: str, as_json: bool) -> None:
    """Print a source's contract as ODCS YAML."""
    import yaml

    carried = open_project().export_contract(name)
    if as_json:
        print_json({"contract": carried.document, "not_carried_over": carried.left})
    else:
        click.echo(yaml.safe_dump(carried.document, sort_keys=False, allow_unicode=True), nl=False)
        _left_behind(carried.left)


@contract.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--pipeline", help="The default is the contract's domain.")
@json_option
def import_(file: Path, pipeline: str | None, as_json: bool) -> None:
    """Write a contract for each table in an ODCS file."""
    carried = open_project().import_contract(file, pipeline)
    if as_json:
        print_json({"files": list(carried.files), "not_carried_over": carried.left})
    else:
        _wrote(list(carried.files), as_json, "")
        _left_behind(carried.left)


def _wrote(files: list[str], as_json: bool, next_step: str) -> None:
    show({"files": files}, filter(None, [*(f"Wrote {file}" for file in files), next_step]), as_json)


def _wrote_from_dbt(written: "WrittenContracts", pipeline: str, as_json: bool) -> None:
    if as_json:
        print_json(vars(written))
    elif written.files or written.to_do:
        to_do = ["Left to do:", *(f"  {printable(note)}" for note in written.to_do)] if written.to_do else []
        then = (
            [f"Read the contracts, then: headwater run {pipeline} --date YYYY-MM-DD"] if written.files else []
        )
        _wrote(written.files, as_json, "\n".join([*to_do, *then]))
    else:
        click.echo("Every source that dbt declares already has a table.")


def _left_behind(notes: list[str]) -> None:
    if notes:
        click.echo("\n  ".join(["Not carried over:", *map(printable, notes)]), err=True)
