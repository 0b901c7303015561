"""A Spark job that runs as written."""

import keyword
from collections.abc import Sequence

from headwater.authoring.files import add_files, require_name
from headwater.authoring.job_body import job_body
from headwater.authoring.new_source import template
from headwater.plan.definitions import declare_sources
from headwater.project.errors import UsageError, suggest
from headwater.project.settings import Settings
from headwater.spark.discovery import parameter_name


def new_job(settings: Settings, name: str, reads: Sequence[str]) -> list[str]:
    """With no `reads`, the job reads the source of its own name, or the project's only source."""
    if keyword.iskeyword(require_name(name)) or name in ("day_key", "ids", "job", "join"):
        raise UsageError(f"'{name}' cannot name a function here. Choose another name.")
    sources, tables = declare_sources(settings)
    known = [table.name for table in tables]
    reads = list(reads) or (
        [f"raw.{name}"] if f"raw.{name}" in sources else list(sources) * (len(sources) == 1)
    )
    if not reads:
        raise UsageError(
            f"Say what the job reads, with --from TABLE. There are: {', '.join(known) or 'no sources yet'}."
        )
    for table in set(reads).difference(known):
        raise UsageError(
            f"A job reads raw.* or clean.* tables, and there is no {table}.{suggest(table, known)}"
        )
    reads = list(dict.fromkeys(reads))
    lines, helpers = job_body(reads, {table: source.contract for table, source in sources.items()})
    job = template(
        "job.py",
        name=name,
        helpers=", ".join(sorted([*helpers, "job"])),
        parameters=", ".join(f"{parameter_name(table)}: DataFrame" for table in reads),
        body="\n".join(f"    {line}" for line in lines),
    )
    files = {
        f"spark_jobs/{name}.py": job,
        f"expectations/clean/{name}.json": template("suite.json", name=name),
    }
    return add_files(settings.root, files)
