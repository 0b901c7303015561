"""What `impact` prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from headwater.cli.common import target_name
from headwater.cli.output import table_lines
from headwater.cli.terminal import printable, style
from headwater.project.days import describe_days
from headwater.project.phrases import count, some
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY

if TYPE_CHECKING:
    from headwater.diagnose.impact import Impact, Reached

_COLUMNS_NAMED = 4


def impact_lines(impact: Impact) -> Iterator[str]:
    name = target_name(impact.table, impact.column)
    if impact.held:
        yield style(
            f"{name} is held on {describe_days(impact.held)}, so that version has reached nothing.", bold=True
        )
        yield "If the fault is in a version that was published, name a release that has it with --release."
    if not (days := [day for day in impact.days if day not in impact.held]):
        return
    fault = f"{name} on {describe_days(days)}"
    if not impact.tables:
        yield f"No release has {fault}, so it has reached nothing."
        return
    reached = (
        f"{'reached' if impact.mended_in else 'has reached'} {count(len(impact.tables) - 1, 'other table')}"
    )
    mended = f", until release {impact.mended_in} replaced it" if impact.mended_in else ""
    yield style(f"A fault in {fault} {reached}{mended}.\n", bold=True)
    rows = [(found.table, _days(found), _columns(found)) for found in impact.tables]
    yield from table_lines(("table", "days", "columns"), rows)
    first, last = impact.releases[0], impact.releases[-1]
    yield f"\n{'Releases':<11}{first if first == last else f'{first} to {last}'}"
    for at, model in enumerate(found for found in impact.tables if found.is_model):
        versions = f", as trained through {describe_days(model.versions)}" if model.versions else ""
        yield f"{'' if at else 'Models':<11}{model.table}{versions}"
    for at, exposure in enumerate(impact.exposures):
        yield printable(
            f"{'' if at else 'Exposures':<11}{exposure.name} ({exposure.kind}) {exposure.url}".rstrip()
        )
    for at, (owner, names) in enumerate(impact.owners.items()):
        yield printable(f"{'' if at else 'Owners':<11}{owner}: {', '.join(names)}")


def _days(found: Reached) -> str:
    return "the whole table" if found.whole else describe_days(found.days)


def _columns(found: Reached) -> str:
    names = [name for name in found.columns if name not in (DAY, *ID_COLUMNS)]
    return "all" if found.every_column else some(names or found.columns, _COLUMNS_NAMED)
