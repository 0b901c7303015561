"""Spares dbt the work that it would do alike in every process, which is about a sixth of a day's run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dbt.mp_context import get_mp_context
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.dataclass_schema import dbtClassMixin
from jinja2 import FileSystemBytecodeCache

from headwater.project.code import digest
from headwater.project.files import written_whole

_ENDS = ("endmacro", "endmaterialization", "endtest")


@contextmanager
def shortcuts(state: Path) -> Iterator[None]:
    folder = state / "dbt" / f"cache-{_versions()}"
    folder.mkdir(parents=True, exist_ok=True)
    macros, compile_anew = FileSystemBytecodeCache(str(folder)), MacroFuzzEnvironment.compile
    schema_anew = vars(dbtClassMixin)["json_schema"].__func__

    def compiled(environment: Any, source: Any, *others: Any, **options: Any) -> Any:
        """Only macros are kept, since other templates may have had values put into them."""
        if others or options or not isinstance(source, str) or not source.rstrip("-%} \n").endswith(_ENDS):
            return compile_anew(environment, source, *others, **options)
        bucket = macros.get_bucket(environment, digest(type(environment).__name__, source), None, source)
        if bucket.code is None:
            bucket.code = compile_anew(environment, source)
            with suppress(OSError):
                macros.set_bucket(bucket)
        return bucket.code

    def kept_schema(kind: Any) -> Any:
        path = folder / f"{kind.__module__}.{kind.__qualname__}.json"
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        found = schema_anew(kind)
        with suppress(OSError, TypeError), written_whole(path) as partial:
            partial.write_text(json.dumps(found))
        return found

    schema: Any = cache(kept_schema)
    with (
        patch.object(MacroFuzzEnvironment, "compile", compiled),
        patch.object(dbtClassMixin, "json_schema", classmethod(schema)),
        # It searches every loaded module for a name that only a deprecation warning would show.
        patch.object(BehaviorFlagRendered, "_default_source", staticmethod(lambda: "dbt")),
    ):
        yield


@contextmanager
def unnamed_locks() -> Iterator[None]:
    """dbt's locks are named semaphores. Python starts a process to watch those, which ends each Airflow task with a warning."""
    with patch.object(get_mp_context(), "get_context", lambda: get_context("fork")):
        yield


@cache
def _versions() -> str:
    return digest(
        *map(version, ("dbt-core", "dbt-common", "dbt-adapters", "dbt-duckdb", "jinja2", "mashumaro"))
    )[:12]
