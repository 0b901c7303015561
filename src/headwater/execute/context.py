"""What a command works with: the settings, the lake, the project's definitions and the engines."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Self

import duckdb

from headwater.execute.dbt_log import DbtLog
from headwater.execute.engines import Engines
from headwater.lake import duck
from headwater.lake.commits.run_lock import RunLock
from headwater.lake.drafts import Published
from headwater.lake.store import Lake
from headwater.lineage import checkout_tags
from headwater.plan.definitions import Definitions, load_definitions
from headwater.project import git
from headwater.project.code import project_imports
from headwater.project.errors import TransientError
from headwater.project.settings import Settings
from headwater.state.runs import Parent


class RunContext(ExitStack):
    """The settings, lake, definitions and engines of one command. Leaving it stops the engines and frees its lock."""

    def __init__(self, settings: Settings, lake: Lake, parent: Parent | None = None) -> None:
        super().__init__()
        self.settings, self.lake, self.parent = settings, lake, parent
        self.engines = Engines(settings, lake, lambda: self.definitions, self)
        self.dbt_log = DbtLog(self)

    def __enter__(self) -> Self:
        self.enter_context(_storage_errors_explained())
        self.run_lock = self.enter_context(RunLock(self.lake.database))
        return self

    @cached_property
    def definitions(self) -> Definitions:
        """The project's tables, contracts and checks, which are read on first use."""
        definitions = load_definitions(
            self.settings, lambda: self.engines.dbt.outline(), Published(self.lake)
        )
        checkout_tags.note(self.settings, self.lake.database, definitions.graph.tables.values())
        self.enter_context(project_imports(self.settings.root, definitions.modules))
        return definitions

    @cached_property
    def git_state(self) -> git.GitState:
        """The commit that the project's code is at."""
        return git.state_of(self.settings.root)

    @property
    def connection(self) -> duck.Connection:
        """The engines' DuckDB connection."""
        return self.engines.connection


@contextmanager
def _storage_errors_explained() -> Iterator[None]:
    """Turn a failure of the machine or of the lake's files into Headwater's error for it, whichever step meets it."""
    try:
        yield
    except duckdb.Error as error:
        if isinstance(fault := duck.explain(error), TransientError):
            raise fault from None
        raise
    except OSError as error:
        raise duck.storage_fault(error) or error from None
