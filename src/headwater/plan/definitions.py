"""Everything that the user's files define, gathered into one graph."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from headwater.checks.suites import Rule, contract_rules, custom_modules, load_suites
from headwater.dbt.outline import DataTest, Outline, cached_outline
from headwater.dbt.sources import write_sources
from headwater.ingest.delivered import DeliveredSource
from headwater.lake.drafts import Published
from headwater.plan.published_code import as_published
from headwater.project.clock import reads_clock
from headwater.project.code import python_code
from headwater.project.contracts import Source, load_sources
from headwater.project.extension_points import registered
from headwater.project.graph import Graph
from headwater.project.settings import Settings
from headwater.project.tables import Stage, Table
from headwater.spark.discovery import load_jobs


@dataclass(frozen=True)
class Definitions:
    """A loaded project: its tables, with the contracts, GX rules and dbt tests of each."""

    graph: Graph
    sources: dict[str, Source]
    rules: dict[str, tuple[Rule, ...]]
    tests: dict[str, list[DataTest]]
    outline: Outline
    modules: set[str]  # the project's Python files that a run may import


def declare_sources(settings: Settings) -> tuple[dict[str, Source], list[Table]]:
    """Load the sources and the jobs, and declare their tables to dbt. Returns the sources, and all those tables."""
    loaded = load_sources(settings)
    sources = {source.table.name: source for source in loaded}
    tables = [source.table for source in loaded]
    tables += load_jobs(settings.root, tables)
    if has_dbt(settings):
        write_sources(settings, tables, {name: source.contract for name, source in sources.items()})
    return sources, tables


def has_dbt(settings: Settings) -> bool:
    return (settings.dbt_project / "dbt_project.yml").is_file()


def _in_time(table: Table, timezone: str) -> Table:
    """Give a job or a model the project's time zone, which is part of its code, and note if it reads the clock."""
    if table.stage is Stage.INGEST:
        return table
    code = table.code if timezone == "UTC" else table.code | {"timezone": timezone}
    return replace(table, code=code, timezone=timezone, reads_clock=reads_clock(table.code))


def load_definitions(
    settings: Settings, parse_dbt: Callable[[], Outline], published: Published
) -> Definitions:
    """Load and check a project's files. `parse_dbt` is called only if the cached outline is out of date."""
    sources, tables = declare_sources(settings)
    outline = cached_outline(settings, parse_dbt) if has_dbt(settings) else Outline()
    tables = [_in_time(table, settings.timezone) for table in (*tables, *outline.tables)]
    suites = load_suites(settings.root, {table.name for table in tables})
    rules = {name: contract_rules(source.contract, source.table.file) for name, source in sources.items()}
    checks: dict[str, dict[str, str]] = defaultdict(dict)
    for name, suite in suites.items():
        delivered = DeliveredSource(sources[name], settings.timezone) if name in sources else None
        rules[name] = (*rules.get(name, ()), *(replace(rule, source=delivered) for rule in suite.rules))
        checks[name] |= suite.code
    tests = defaultdict(list)
    for test in outline.tests:
        tests[test.check.table].append(test)
        checks[test.check.table] |= test.code
    checked = [replace(table, code=table.code | checks[table.name]) for table in tables]
    graph = Graph.of(checked, outline.name)
    if unedited := as_published(graph, checked, published):
        graph = Graph.of(unedited, outline.name)
    for check in registered().definition_checks:
        check(graph, sources)
    modules = {file for table in tables for file in table.code if file.endswith(".py")}
    modules.update(*(python_code(settings.root, path) for path in custom_modules(settings.root)))
    return Definitions(graph, sources, rules, dict(tests), outline, modules)
