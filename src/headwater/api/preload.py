"""What the warm server imports and prepares, so that its children need not.

Nothing here may read a project, open a connection or leave a thread running.
"""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pydantic import PydanticUserError

from headwater.checks.loading import import_gx

# Headwater's own modules that no command needs, or that import Airflow or an optional library.
_LEFT_OUT = (
    "__main__",
    "_compat.airflow",
    "airflow",
    "ingest.connectors.postgres",
    "lake.storage.s3",
    "serve",
    "spark.kept.keeper",
    "state.migrations",
    "testing",
    "timetable",
    "tracking",
    "warm",
    "web",
)
# What Headwater or its libraries import only once they are at work.
_LIBRARIES = (
    "alembic.command",
    "alembic.ddl.sqlite",
    "babel.dates",
    "dbt.adapters.duckdb.__version__",
    "dbt_common.clients.agate_helper",
    "dbt_headwater",
    "duckdb_sqlalchemy.alembic_impl",
    "google.protobuf.descriptor_pb2",
    "grpc._channel",
    "holidays.financial.european_central_bank",
    "pysail.spark",
)


def preload() -> Callable[[], None]:
    """Import and prepare the libraries, and return the function that each child must call first."""
    os.environ["FSSPEC_CONFIG_DIR"] = os.devnull  # its files can hold credentials
    with redirect_stdout(sys.stderr):  # as during a run, for the loggers that keep the stream they find
        import_gx()
        for name in (*_own_modules(), *_LIBRARIES):
            with suppress(ModuleNotFoundError):  # an extra that is not installed, or a module that has moved
                import_module(name)
        _build_tables([module for name, module in sys.modules.items() if name.startswith("headwater.")])
    logging.root.handlers.clear()  # one of dbt's libraries calls `basicConfig`, which is for the program to do
    import_module("duckdb").default_connection().close()  # it has threads, and opens again on demand
    return _refresh


def _build_tables(own: list[ModuleType]) -> None:
    """Build what each process would otherwise build on first use."""
    import holidays
    import sqlglot

    from headwater._compat.dbt.serialisers import compile_serialisers
    from headwater.dbt.parsing.caches import prepare_parsing
    from headwater.spark.sail.operations import listing
    from headwater.state.codec import adapter_for

    compile_serialisers()
    prepare_parsing()
    for module in own:
        for kind in vars(module).values():
            if isinstance(kind, type) and is_dataclass(kind) and kind.__module__ == module.__name__:
                with suppress(PydanticUserError):  # not every dataclass is a record that can be stored
                    adapter_for(kind)
    holidays.list_supported_countries()  # imports each one's calendar
    listing()
    sqlglot.transpile("select 1", read="spark", write="duckdb")


def _own_modules() -> Iterator[str]:
    package = Path(__file__).parents[1]
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package).with_suffix("").parts).removesuffix(".__init__")
        if name != "__init__" and not f"{name}.".startswith(tuple(f"{left}." for left in _LEFT_OUT)):
            yield f"headwater.{name}"


def _refresh() -> None:
    """Redo, for the caller's environment, what the libraries did once as they were imported."""
    import numpy as np
    from fsspec import config

    np.random.seed()  # Python reseeds its own generator at a fork
    config.set_conf_files(Path("~/.config/fsspec").expanduser(), config.conf)
    config.set_conf_env(config.conf)
