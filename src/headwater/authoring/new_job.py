"""A Spark job that runs as written."""

import keyword
from collections.abc import Sequence

from headwater.authoring.files import add_files, require_name
from headwater.authoring.new_source import template
from headwater.project.errors import UsageError, suggest
from headwater.project.settings import Settings
from headwater.run.definitions import declare_sources
from headwater.spark.discovery import parameter_name


def new_job(settings: Settings, name: str, reads: Sequence[str]) -> list[str]:
    """With no `reads`, the job reads the source of its own name, or the project's only source."""
    if keyword.iskeyword(require_name(name)) or name == "job":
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
    parameters = [parameter_name(table) for table in dict.fromkeys(reads)]
    signature = ", ".join(f"{parameter}: DataFrame" for parameter in parameters)
    files = {
        f"spark_jobs/{name}.py": template("job.py", name=name, parameters=signature, first=parameters[0]),
        f"expectations/clean/{name}.json": template("suite.json", name=name),
    }
    return add_files(settings.root, files)
