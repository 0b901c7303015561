"""Writes a new Spark job, with its suite and a test. All three work as they are written."""

import json
import keyword
from collections.abc import Sequence

from headwater.authoring.files import add_files, require_name, template
from headwater.authoring.job_body import job_body
from headwater.plan.definitions import declare_sources
from headwater.project.contracts import Contract
from headwater.project.errors import UsageError, suggest
from headwater.project.settings import Settings
from headwater.spark.discovery import parameter_name

_CONFTEST = "tests/pipeline/conftest.py"
_SAMPLE_VALUES = {"text": "a", "integer": 1, "bigint": 1, "double": 1.5}


def new_job(settings: Settings, name: str, reads: Sequence[str]) -> list[str]:
    """Write the job that builds `clean.NAME`, and return the files written.

    With no `reads`, the job reads the source of its own name, or else the project's only source.
    """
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
    contracts = {table: source.contract for table, source in sources.items()}
    lines, helpers = job_body(reads, contracts)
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
        f"tests/pipeline/test_{name}_job.py": _job_test(name, reads[0], contracts.get(reads[0])),
    }
    if not (settings.root / _CONFTEST).exists():
        files[_CONFTEST] = template("conftest.py")
    return add_files(settings.root, files)


def _job_test(name: str, table: str, contract: Contract | None) -> str:
    """Return a test that gives the job one row of its first input, and finds it in the output."""
    row, assertion = "{}", "len(rows) == 1"
    for column, declared in contract.columns.items() if contract else ():
        if declared.type in _SAMPLE_VALUES:
            key, value = json.dumps(column, ensure_ascii=False), json.dumps(_SAMPLE_VALUES[declared.type])
            row, assertion = f"{{{key}: {value}}}", f"[row[{key}] for row in rows] == [{value}]"
            break
    return template("job_test.py", name=name, input=parameter_name(table), row=row, assertion=assertion)
