"""Starts dbt in this process, and parses the project."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from click import ClickException
from dbt.adapters.factory import adapter_management, get_adapter
from dbt.cli.exceptions import DbtUsageException
from dbt.cli.flags import Flags
from dbt.cli.types import Command
from dbt.config.runtime import RuntimeConfig, load_project
from dbt.context.providers import generate_runtime_macro_context
from dbt.contracts.graph.manifest import Manifest
from dbt.events.logging import setup_event_logger
from dbt.flags import set_flags
from dbt.parser.manifest import parse_manifest
from dbt.tracking import do_not_track
from dbt_common.context import set_invocation_context
from dbt_common.events.contextvars import task_contextvars
from dbt_common.events.event_manager_client import cleanup_event_logger, get_event_manager
from dbt_common.exceptions import DbtBaseException
from dbt_common.invocation import reset_invocation_id

from headwater._compat.dbt.connections import close_database
from headwater._compat.dbt.process_state import restoring_behavior_flags, unnamed_locks
from headwater._compat.dbt.runners import RunHooks
from headwater.dbt.adapter import install
from headwater.dbt.building.snapshots import stamp_with_the_day
from headwater.dbt.parsing.caches import startup_caches
from headwater.dbt.parsing.declared_sources import map_sources
from headwater.dbt.parsing.mistakes import locate
from headwater.dbt.parsing.plugins import plugin_modules
from headwater.dbt.parsing.profile import TARGET, keep_in_memory, run_profile
from headwater.dbt.parsing.refused_settings import refuse_nodes, refuse_variables
from headwater.dbt.parsing.selection import apply_default_selector
from headwater.project.code import project_imports
from headwater.project.errors import ProjectError
from headwater.project.settings import Settings

_ONE_AT_A_TIME = threading.Lock()  # dbt keeps its flags and adapters in globals


@dataclass(frozen=True)
class Invocation:
    """A parsed project: dbt's flags, config, manifest and adapter."""

    flags: Any
    config: RuntimeConfig
    manifest: Manifest
    adapter: Any

    @property
    def hooks(self) -> RunHooks:
        return RunHooks(self.flags, self.config, self.manifest)


@contextmanager
def invoked(settings: Settings) -> Iterator[Invocation]:
    """Parse the project, and keep dbt's global state for it until the block ends."""
    with ExitStack() as stack:
        stack.enter_context(_ONE_AT_A_TIME)
        stack.enter_context(startup_caches(settings.state))
        stack.enter_context(adapter_management())
        stack.callback(close_database)
        try:
            with unnamed_locks():
                invocation = _parse(settings, stack)
        except DbtBaseException as error:
            raise ProjectError(locate(settings, error)) from None
        yield invocation


def _parse(settings: Settings, stack: ExitStack) -> Invocation:
    project = str(settings.dbt_project)
    set_invocation_context(os.environ)
    reset_invocation_id()
    arguments = {
        "project_dir": project,
        "profiles_dir": project,
        "target": TARGET,
        "target_path": str(settings.state / "dbt"),
        "log_path": str(settings.state / "dbt"),
        "log_level": "none",
        "log_level_file": "none",
        "write_json": False,
        "use_colors": False,
        "send_anonymous_usage_stats": False,
    }
    cleanup_event_logger()  # or what is deprecated in the flags would be printed
    try:
        with warnings.catch_warnings(action="ignore"):
            flags: Any = Flags.from_dict(Command.BUILD, arguments)
    except (ClickException, DbtUsageException) as error:
        said = error.format_message() if isinstance(error, ClickException) else error
        raise ProjectError(f"dbt rejects one of the DBT_ variables in the environment: {said}") from None
    refuse_variables(flags, settings.dbt_project)
    set_flags(flags)
    setup_event_logger(flags)
    get_event_manager().require_warn_or_error_handling = flags.require_all_warnings_handled_by_warn_error
    do_not_track()
    profile = run_profile(settings.dbt_project)
    install()
    config = RuntimeConfig.from_parts(load_project(project, True, profile, {}), profile, flags)
    stack.enter_context(task_contextvars(project_root=project))
    stack.enter_context(restoring_behavior_flags())
    manifest = parse_manifest(config, False, False, False, [])
    adapter: Any = get_adapter(config)
    adapter.set_macro_context_generator(generate_runtime_macro_context)
    apply_default_selector(manifest, config)
    refuse_nodes(manifest)
    keep_in_memory(config.credentials, manifest, settings.dbt_project)
    for folder, modules in plugin_modules(config.credentials).items():
        stack.enter_context(project_imports(folder, modules))
    map_sources(manifest, config, adapter)
    stamp_with_the_day(manifest)
    return Invocation(flags, config, manifest, adapter)
