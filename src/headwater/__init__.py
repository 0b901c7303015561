"""Headwater: gated, atomic ETL and ELT on an Iceberg lake.

Open a project, run some days of a pipeline, and query what was published:

```python
import headwater

project = headwater.open("path/to/project")
result = project.run("flights", "2013-01-01", "2013-01-31")
for day in result.days:
    if day.status is headwater.Status.HELD:
        print(day.day, *day.findings)
table = project.sql("from marts.carrier_daily")  # a pyarrow.Table
```

Errors derive from `HeadwaterError`, and only a `TransientError` is worth retrying.

The types and errors are attributes of this package, such as `headwater.RunResult`. Each is imported when it is first
used, so `import headwater` costs a DAG file or a Spark job nothing.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from headwater.access.review import Seen as Seen
    from headwater.api.crawling import Crawled as Crawled
    from headwater.api.diffs import Diff as Diff
    from headwater.api.events import Imported as Imported
    from headwater.api.previews.estimate import PreviewPlan as PreviewPlan
    from headwater.api.previews.records import ChangeReport as ChangeReport
    from headwater.api.previews.records import TableReport as TableReport
    from headwater.api.project import Project as Project
    from headwater.api.repairs import Repair as Repair
    from headwater.api.rows import Rows as Rows
    from headwater.api.training_rows import TrainingRows as TrainingRows
    from headwater.authoring.check import Checked as Checked
    from headwater.authoring.dbt_contracts import WrittenContracts as WrittenContracts
    from headwater.authoring.odcs import Carried as Carried
    from headwater.diagnose.causes import Cause as Cause
    from headwater.diagnose.diagnosis import Diagnosis as Diagnosis
    from headwater.diagnose.impact import Impact as Impact
    from headwater.execute.results import RunResult as RunResult
    from headwater.execute.results import StageResult as StageResult
    from headwater.execute.status import LakeStatus as LakeStatus
    from headwater.execute.status import PipelineStatus as PipelineStatus
    from headwater.extensions.debt.report import Debt as Debt
    from headwater.extensions.features.monitoring.reports import MonitorReport as MonitorReport
    from headwater.extensions.features.online.reader import Features as Features
    from headwater.extensions.features.online.reader import OnlineReader as OnlineReader
    from headwater.extensions.features.skew import Skew as Skew
    from headwater.extensions.features.timelines import View as View
    from headwater.extensions.provenance.answers import Why as Why
    from headwater.extensions.search.results import SearchResults as SearchResults
    from headwater.holds.decisions import Decision as Decision
    from headwater.holds.incidents import Incident as Incident
    from headwater.lineage.walk import Lineage as Lineage
    from headwater.maintenance.erasure.forget import Forgotten as Forgotten
    from headwater.maintenance.erasure.plan import ErasurePlan as ErasurePlan
    from headwater.maintenance.maintain import Maintenance as Maintenance
    from headwater.maintenance.rollback import Rollback as Rollback
    from headwater.maintenance.verification.report import Verification as Verification
    from headwater.plan.tasks import Plan as Plan
    from headwater.plan.tasks import PlannedTable as PlannedTable
    from headwater.plan.tasks import Task as Task
    from headwater.project.errors import DamagedFile as DamagedFile
    from headwater.project.errors import HeadwaterError as HeadwaterError
    from headwater.project.errors import NoProject as NoProject
    from headwater.project.errors import ProjectError as ProjectError
    from headwater.project.errors import Refused as Refused
    from headwater.project.errors import TransientError as TransientError
    from headwater.project.errors import UsageError as UsageError
    from headwater.state.erasures import Erasure as Erasure
    from headwater.state.findings import Check as Check
    from headwater.state.findings import Finding as Finding
    from headwater.state.outcomes import Outcome as Outcome
    from headwater.state.outcomes import Status as Status
    from headwater.state.profiles import Profile as Profile
    from headwater.state.pushes import Receipt as Receipt
    from headwater.state.releases import Release as Release
    from headwater.state.training_sets import TrainingSet as TrainingSet

# The same names as above, by module. Type checkers read those, and `__getattr__` reads these.
_EXPORTS = {
    "access.review": ["Seen"],
    "api.crawling": ["Crawled"],
    "api.diffs": ["Diff"],
    "api.events": ["Imported"],
    "api.previews.estimate": ["PreviewPlan"],
    "api.previews.records": ["ChangeReport", "TableReport"],
    "api.project": ["Project"],
    "api.repairs": ["Repair"],
    "api.rows": ["Rows"],
    "api.training_rows": ["TrainingRows"],
    "authoring.check": ["Checked"],
    "authoring.dbt_contracts": ["WrittenContracts"],
    "authoring.odcs": ["Carried"],
    "diagnose.causes": ["Cause"],
    "diagnose.diagnosis": ["Diagnosis"],
    "diagnose.impact": ["Impact"],
    "execute.results": ["RunResult", "StageResult"],
    "execute.status": ["LakeStatus", "PipelineStatus"],
    "extensions.debt.report": ["Debt"],
    "extensions.features.monitoring.reports": ["MonitorReport"],
    "extensions.features.online.reader": ["Features", "OnlineReader"],
    "extensions.features.skew": ["Skew"],
    "extensions.provenance.answers": ["Why"],
    "extensions.search.results": ["SearchResults"],
    "holds.decisions": ["Decision"],
    "holds.incidents": ["Incident"],
    "extensions.features.timelines": ["View"],
    "lineage.walk": ["Lineage"],
    "maintenance.erasure.forget": ["Forgotten"],
    "maintenance.erasure.plan": ["ErasurePlan"],
    "maintenance.maintain": ["Maintenance"],
    "maintenance.rollback": ["Rollback"],
    "maintenance.verification.report": ["Verification"],
    "plan.tasks": ["Plan", "PlannedTable", "Task"],
    "project.errors": [
        "DamagedFile",
        "HeadwaterError",
        "NoProject",
        "ProjectError",
        "Refused",
        "TransientError",
        "UsageError",
    ],
    "state.erasures": ["Erasure"],
    "state.findings": ["Check", "Finding"],
    "state.outcomes": ["Outcome", "Status"],
    "state.profiles": ["Profile"],
    "state.pushes": ["Receipt"],
    "state.releases": ["Release"],
    "state.training_sets": ["TrainingSet"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["open"]
__all__ += _MODULES


def open(path: str | PathLike[str] = ".") -> Project:
    """Open the project at or above `path`."""
    from headwater.api import Project

    return Project(path)


def __getattr__(name: str) -> type:
    if name not in _MODULES:
        raise AttributeError(f"module 'headwater' has no attribute '{name}'")
    exported: type = getattr(import_module(f"headwater.{_MODULES[name]}"), name)
    return exported


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
