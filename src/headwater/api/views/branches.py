"""The data for the page of a branch."""

from dataclasses import dataclass

from headwater.access.errors import with_ancestors
from headwater.api.previews.records import Action, ChangeReport, TableReport
from headwater.api.previews.report import branch_report
from headwater.api.views.neighbourhood import Neighbourhood, NeighbourhoodFinder
from headwater.api.views.reader import Reader
from headwater.lake import branches
from headwater.lake.branches import Branch
from headwater.lineage.derivations import is_own


@dataclass(frozen=True)
class BranchView:
    """A branch's report, with the lineage graph of the tables that it reaches."""

    report: ChangeReport
    graph: Neighbourhood

    @property
    def lit(self) -> list[dict[str, object]]:
        """What the graph lights: each table that differs, with its changed columns and its label."""
        return [
            {
                "table": table.name,
                "columns": [*(change.column for change in table.schema), *table.changed_columns],
                "label": _label(table),
            }
            for table in self.report.differing
        ]


def branch_view(reader: Reader, name: str) -> BranchView:
    branch, contents = branches.load(reader.database, name)
    seen = reader.on_branch(branch.run_id)
    report = branch_report(reader.lake, branch, contents, seen.access)
    reached = [table.name for table in (*report.differing, *report.tables)]
    inputs = (
        name
        for table in report.differing
        for name in sorted(seen.access.tags.inputs(table.name))
        if is_own(name)
    )
    return BranchView(report, NeighbourhoodFinder(seen).of_tables([*dict.fromkeys([*reached, *inputs])]))


def pipelines_of(reader: Reader, branch: Branch) -> set[str]:
    """Return the pipelines that feed a branch's tables. A table that is new has no pipeline of its own yet."""
    seen = reader.on_branch(branch.run_id)
    _, contents = branches.load(reader.database, branch.name)
    tables = {*branch.tables, *contents.reasons, *(finding.check.table for finding in contents.findings)}
    return {
        pipeline for table in with_ancestors(seen.access, *tables) for pipeline in seen.pipelines_of(table)
    }


def _label(table: TableReport) -> str:
    if any(finding.holds for finding in table.findings):
        return "Error"
    return "Changed" if table.action in (Action.KEPT, Action.REBUILT) else table.action.capitalize()
