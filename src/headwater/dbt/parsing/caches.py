"""Spares dbt the work on templates and JSON schemas that it would repeat each time it starts, or for each node."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from dbt.include import duckdb, global_project
from dbt_common.clients.jinja import extract_toplevel_blocks, get_environment
from jinja2 import FileSystemBytecodeCache, Undefined
from jinja2.utils import LRUCache

from headwater._compat.dbt import startup
from headwater.dbt.outline import PACKAGE, dbt_versions
from headwater.project.code import digest

_BLOCKS = {"macro", "materialization", "test"}
_ENDS = tuple(f"end{block}" for block in _BLOCKS)
_TREES = LRUCache(4096)  # of macros, by their text. dbt only reads them.


@contextmanager
def startup_caches(state: Path) -> Iterator[None]:
    """Make dbt use the caches, one of which is under the folder `state`, until the block ends."""
    folder = state / "dbt" / f"cache-{dbt_versions()}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    with (
        startup.wrapping_templates("compile", partial(_compiled, FileSystemBytecodeCache(str(folder)), {})),
        startup.wrapping_templates("parse", _parsed),
        startup.skipping_schema_defaults(),
        startup.skipping_flag_sources(),
    ):
        yield


def prepare_parsing() -> None:
    """Do the part of a parse that is the same for every project, for this process and those that it forks."""
    environment = get_environment()
    with startup.wrapping_templates("parse", _parsed), startup.skipping_schema_defaults():
        for package in (global_project.PACKAGE_PATH, duckdb.PACKAGE_PATH, PACKAGE):
            for file in Path(package).rglob("*.sql"):
                text = file.read_text(encoding="utf-8")
                for block in extract_toplevel_blocks(text, _BLOCKS, collect_raw_data=False):
                    environment.parse(block.full_block or "")
        for kind in startup.VALIDATED:
            kind.json_schema()


def _is_macro(source: str) -> bool:
    return source.rstrip("-%} \n").endswith(_ENDS)


def _parsed(parse: Callable[[], Any], environment: Any, source: str) -> Any:
    if not _is_macro(source):
        return parse()
    if (tree := _TREES.get(source)) is None:
        tree = _TREES[source] = parse()
    return tree


def _compiled(
    macros: FileSystemBytecodeCache,
    others: dict[object, Any],
    compile_anew: Callable[[], Any],
    environment: Any,
    source: str,
) -> Any:
    """Compile a template. Only macros are kept on disk, since other templates may have had values put into them."""
    if not _is_macro(source):
        key = type(environment), environment.undefined is Undefined, source
        if key not in others:
            others[key] = compile_anew()
        return others[key]
    try:
        bucket = macros.get_bucket(environment, digest(type(environment).__name__, source), None, source)
    except OSError:
        return compile_anew()
    if bucket.code is None:
        bucket.code = compile_anew()
        with suppress(OSError):
            macros.set_bucket(bucket)
    return bucket.code
