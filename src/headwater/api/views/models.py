"""The data for the pages of models: those trained in SQL, and those that a monitor watches."""

from dataclasses import dataclass
from datetime import date

from headwater.api.views.reader import Reader
from headwater.api.views.rows import without_values
from headwater.extensions.features.monitoring.reports import MonitorReport, stored_report
from headwater.extensions.features.monitoring.screening import screen_report
from headwater.extensions.features.monitoring.spec import Monitor, load_monitor, monitor_names
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import open_query
from headwater.project.errors import ProjectError
from headwater.project.tables import REGRESSION
from headwater.state import partitions, releases
from headwater.state.partitions import TableHead

WEIGHTS_SHOWN, _CATEGORIES_SHOWN = 25, 3


@dataclass(frozen=True)
class Watched:
    """A monitor, with its stored report."""

    name: str
    monitor: Monitor
    report: MonitorReport | None  # None if the user may not see its statistics


@dataclass(frozen=True)
class ModelListing:
    """The monitors, models and feature views that one person may see."""

    monitors: dict[str, Monitor]
    models: list[str]
    views: list[TableHead]
    unreadable: int  # how many monitors' files have a mistake


@dataclass(frozen=True)
class Weight:
    """The weight of one feature, or of one category of a feature, in a regression model."""

    feature: str
    category: str | None
    is_category: bool
    weight: float
    standardized: float


@dataclass(frozen=True)
class ModelVersion:
    """One trained version of a regression model: its settings, metrics and largest weights."""

    name: str
    through: date | None
    settings: dict[str, str]
    figures: dict[str, float]
    weights: list[Weight]  # the largest first
    more: int  # how many weights are not listed
    masked: set[str]


def model_listing(reader: Reader) -> ModelListing:
    root, sees = reader.settings.root, reader.access.sees
    monitors, unreadable = {}, 0
    for name in monitor_names(root):
        try:
            monitor = load_monitor(root, name)
        except ProjectError:
            unreadable += 1
            continue
        if all(map(sees, filter(None, [*monitor.tables, monitor.model]))):
            monitors[name] = monitor
    heads = sorted(partitions.heads(reader.database, releases.latest_number(reader.database)).items())
    models = [name for name, head in heads if head.materialization == REGRESSION and sees(name)]
    return ModelListing(
        monitors, models, [head for name, head in heads if head.features and sees(name)], unreadable
    )


def watched(reader: Reader, name: str, monitor: Monitor) -> Watched:
    if not all(reader.access.grant(table).is_whole for table in monitor.tables):
        return Watched(name, monitor, None)
    return Watched(
        name, monitor, screen_report(reader.access, monitor, stored_report(reader.database, name, monitor))
    )


@without_values()
def trained(reader: Reader, name: str) -> ModelVersion | None:
    """Return a model's latest version, or None if the user may not see its statistics."""
    if not reader.access.grant(name).is_whole:
        return None
    draft = Draft(Published(reader.lake, only=[name]))
    types = draft.schema(name, ()).types
    masked = reader.access.masked(name, types)
    shown = (
        f"null::{kind} as {duck.quote(c)}" if c in masked else duck.quote(c) for c, kind in types.items()
    )
    rows = f"(select {', '.join(shown)} from {duck.quote_table(name)})"
    with open_query(draft, f"from {rows}") as connection:
        facts = connection.execute(
            f"select name, setting, metric, trained_through from {rows} "
            "where part in ('setting', 'metric', 'training') and name is not null order by part, name"
        ).fetchall()
        weights = connection.execute(
            f"select count(*) over (), name, category, part = 'category', weight, standardized_weight from {rows} "
            "where part in ('numeric', 'category') and weight is not null and standardized_weight is not null "
            # Rare categories have the largest weights, and would leave room for nothing else.
            "qualify row_number() over (partition by name order by abs(standardized_weight) desc, category) "
            f"<= {_CATEGORIES_SHOWN} "
            f"order by abs(standardized_weight) desc, name, category limit {WEIGHTS_SHOWN}"
        ).fetchall()
    return ModelVersion(
        name,
        facts[0][3] if facts else None,
        {key: text for key, text, _, _ in facts if text is not None},
        {key: figure for key, _, figure, _ in facts if figure is not None},
        [Weight(*row[1:]) for row in weights],
        weights[0][0] - len(weights) if weights else 0,
        masked,
    )
