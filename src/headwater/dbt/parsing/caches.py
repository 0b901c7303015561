"""Caches on disk the macros and JSON schemas that dbt compiles as it starts: about a sixth of a day's run."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import FileSystemBytecodeCache

from headwater._compat.dbt import startup
from headwater.dbt.outline import dbt_versions
from headwater.project.code import digest
from headwater.project.files import written_whole

_ENDS = ("endmacro", "endmaterialization", "endtest")


@contextmanager
def startup_caches(state: Path) -> Iterator[None]:
    """Make dbt use the caches under the folder `state` until the block ends."""
    folder = state / "dbt" / f"cache-{dbt_versions()}"
    folder.mkdir(parents=True, exist_ok=True)
    with (
        startup.wrapping_template_compilation(partial(_compiled, FileSystemBytecodeCache(str(folder)))),
        startup.wrapping_json_schemas(partial(_schema, folder)),
        startup.skipping_flag_sources(),
    ):
        yield


def _compiled(
    macros: FileSystemBytecodeCache,
    compile_anew: Callable[..., Any],
    environment: Any,
    source: Any,
    *others: Any,
    **options: Any,
) -> Any:
    """Compile a template. Only macros are cached, since other templates may have had values put into them."""
    if others or options or not isinstance(source, str) or not source.rstrip("-%} \n").endswith(_ENDS):
        return compile_anew(environment, source, *others, **options)
    bucket = macros.get_bucket(environment, digest(type(environment).__name__, source), None, source)
    if bucket.code is None:
        bucket.code = compile_anew(environment, source)
        with suppress(OSError):
            macros.set_bucket(bucket)
    return bucket.code


def _schema(folder: Path, make_schema: Callable[[type], Any], kind: type) -> Any:
    path = folder / f"{kind.__module__}.{kind.__qualname__}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    found = make_schema(kind)
    with suppress(OSError, TypeError), written_whole(path) as unfinished:
        unfinished.write_text(json.dumps(found))
    return found
