"""A consistent starting point for a run: one release, the deliveries for its days, and people's decisions."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date

from headwater.execute.context import RunContext
from headwater.execute.renaming import CarriedHistory, carry_history
from headwater.execute.selected_days import left_alone
from headwater.execute.waivers import Waivers
from headwater.ingest.connectors import open_connector
from headwater.intake.coverage import Coverage
from headwater.intake.feeds import FeedRequest
from headwater.intake.fetching import KeptOnly, RunFetcher
from headwater.intake.intake import Intake, open_feed
from headwater.lake.commits.run_lock import INTAKE
from headwater.lake.drafts import Draft, Published
from headwater.state import approvals
from headwater.state.outcomes import Outcome
from headwater.state.runs import BuildCache, Run


@dataclass(frozen=True)
class Checkout:
    """What every attempt of a run starts from, until another run's commit makes it start over."""

    release: Published
    intake: Intake
    waivers: Waivers
    left_alone: dict[date, Outcome]  # the held days that the run's selection may not take
    carried: CarriedHistory | None  # of renamed models. `release` already shows it.


def check_out(context: RunContext, run: Run, cache: BuildCache, number: int | None = None) -> Checkout:
    """Take a release, by default the latest, and fetch and keep the deliveries of the run's days."""
    settings, lake, definitions = context.settings, context.lake, context.definitions
    names = run.selected or () if run.branch else [t.name for t in definitions.graph.sources(run.pipeline)]
    sources = [definitions.sources[name] for name in names if name in definitions.sources]
    release, decisions = Published(lake, number), approvals.standing(lake.database)
    carried = carry_history(definitions.graph, release)
    undone = {each.day for each in decisions.values() if each.undone and each.pipeline == run.pipeline}
    retired = [
        name for name in release.heads if name.startswith("raw.") and name not in definitions.graph.tables
    ]
    draft, feeds = Draft(release), []
    coverage = Coverage(draft, run.pipeline, sources)
    held = left_alone(definitions.graph, run, release, coverage.unsettled.values())
    with lake.database.locks.hold(INTAKE, shared=True), ExitStack() as connections:
        for source in (each for each in sources if run.selected is None or each.table.name in run.selected):
            connector = open_connector(settings, lake, source)
            connections.callback(connector.close)
            fetcher = (KeptOnly if run.branch else RunFetcher)(draft, source, connector, run, cache)
            request = FeedRequest(run.days, run.refetch, repair=source.table.name == run.repairs)
            feeds.append(open_feed(draft, source, fetcher, coverage, request, settings))
        intake = Intake(draft, run, feeds, coverage, undone, retired)
        intake.take(leaving=held)
    return Checkout(release, intake, Waivers(definitions.graph, decisions, intake), held, carried)
