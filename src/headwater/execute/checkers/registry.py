"""The list of a run's checkers."""

from typing import Any

from headwater.execute.checkers.checker import Checker
from headwater.execute.checkers.dbt_tests import DbtTestChecker
from headwater.execute.checkers.dbt_unit_tests import DbtUnitTestChecker
from headwater.execute.checkers.learned import LearnedChecker
from headwater.execute.checkers.suites import SuiteChecker
from headwater.execute.context import RunContext
from headwater.execute.lineage_reporter import LineageReporter
from headwater.state.profiles import Profiles
from headwater.state.runs import BuildCache, Run


def checkers_of(
    context: RunContext, run: Run, cache: BuildCache, reporter: LineageReporter, profiles: Profiles
) -> list[Checker[Any]]:
    """Return a run's checkers. Those that are due at the same moment run in this order."""
    definitions, engines, settings = context.definitions, context.engines, context.settings
    return [
        SuiteChecker(definitions.rules, engines),
        LearnedChecker(
            definitions.graph,
            engines,
            cache,
            reporter,
            profiles,
            settings.country,
            repairing=bool(run.repairs or run.branch),
        ),
        DbtUnitTestChecker(
            definitions.outline.unit_tests, engines, cache, context.dbt_log, settings.timezone
        ),
        DbtTestChecker(definitions, engines, cache, reporter, context.dbt_log),
    ]
