"""Renders a Data Docs site with GX's own renderers, which it does not offer apart from a data context."""

import html
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import great_expectations as gx
from great_expectations.core import (
    ExpectationSuiteValidationResult,
    ExpectationValidationResult,
    RunIdentifier,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.render.renderer.page_renderer import (
    ExpectationSuitePageRenderer,
    ValidationResultsPageRenderer,
)
from great_expectations.render.renderer.site_index_page_renderer import SiteIndexPageRenderer
from great_expectations.render.view import view

_GX_VIEW = Path(view.__file__).parent


@dataclass(frozen=True)
class DocsEntry:
    """One check on a page. GX words it from its type and arguments, unless it has a description."""

    kind: str
    arguments: dict[str, Any] = field(default_factory=dict)
    description: str | None = None
    notes: Any = None
    passed: bool = True
    observed: float | str | None = None


@dataclass(frozen=True)
class Result:
    """The checks of one table on one day, which make a validation page."""

    table: str
    day: str
    time: datetime
    entries: Sequence[DocsEntry]


def render_site(
    folder: Path, name: str, suites: Mapping[str, Sequence[DocsEntry]], results: Sequence[Result]
) -> Path:
    """Write the site into an empty folder, and return its index page."""
    shutil.copytree(_GX_VIEW / "static", folder / "static")
    pages = view.DefaultJinjaPageView()

    def write(parts: Sequence[str], document: Any) -> str:
        path = folder.joinpath(*parts[:-1], f"{parts[-1]}.html")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(pages.render(document, show_how_to_buttons=False), encoding="utf-8")
        return path.relative_to(folder).as_posix()

    links: dict[str, Any] = {"site_name": name, "expectations_links": [], "validations_links": []}
    suite_pages = {}
    for table, entries in suites.items():
        document = ExpectationSuitePageRenderer().render(_suite(table, entries))
        suite_pages[table] = write(["expectations", *table.split(".")], document)
        links["expectations_links"].append({"expectation_suite_name": table, "filepath": suite_pages[table]})
    for result in results:
        run = RunIdentifier(result.day, result.time)
        document = ValidationResultsPageRenderer().render(_validation(result, run))
        # A page's links count on this depth.
        page = write(["validations", *result.table.split("."), result.day, "latest", "result"], document)
        links["validations_links"].append(
            {
                "expectation_suite_name": result.table,
                "expectation_suite_filepath": suite_pages[result.table],
                "filepath": page,
                "validation_success": all(entry.passed for entry in result.entries),
                "run_time": result.time,
                "run_name": result.day,
                "asset_name": result.table,
                "batch_identifier": result.day,
                "batch_spec": {},
            }
        )
    index = view.DefaultJinjaIndexPageView().render(
        SiteIndexPageRenderer.render(links), show_how_to_buttons=False
    )
    (folder / "index.html").write_text(index, encoding="utf-8")
    return folder / "index.html"


def _configuration(entry: DocsEntry) -> ExpectationConfiguration:
    # GX takes a description as HTML. So it does a column's heading, and arguments that it has no wording for.
    description = entry.description and html.escape(entry.description)
    arguments = _without_tags(entry.arguments)
    return ExpectationConfiguration(entry.kind, arguments, description=description, notes=entry.notes)


def _without_tags(value: Any) -> Any:
    """Follow each `<` that would open a tag with an invisible character. Escaping would show twice elsewhere."""
    if isinstance(value, dict):
        return {_without_tags(key): _without_tags(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_tags(item) for item in value]
    return re.sub(r"<(?=[A-Za-z/!?])", "<\N{WORD JOINER}", value) if isinstance(value, str) else value


def _suite(table: str, entries: Sequence[DocsEntry]) -> gx.ExpectationSuite:
    suite = gx.ExpectationSuite(table)
    # Adding them one by one would drop those that differ only in their description.
    listed: list[Any] = [SimpleNamespace(configuration=_configuration(entry)) for entry in entries]
    suite.expectations = listed
    return suite


def _validation(result: Result, run: RunIdentifier) -> ExpectationSuiteValidationResult:
    checks = [
        ExpectationValidationResult(
            entry.passed,
            _configuration(entry),
            # Some of GX's renderers need a value, and "--" is how the others show none.
            {"observed_value": "--" if entry.observed is None else entry.observed},
        )
        for entry in result.entries
    ]
    passed = sum(entry.passed for entry in result.entries)
    statistics = {
        "evaluated_expectations": len(checks),
        "successful_expectations": passed,
        "unsuccessful_expectations": len(checks) - passed,
        "success_percent": 100 * passed / len(checks),
    }
    meta = {"run_id": run, "great_expectations_version": gx.__version__}
    return ExpectationSuiteValidationResult(
        passed == len(checks), checks, result.table, statistics=statistics, meta=meta
    )
