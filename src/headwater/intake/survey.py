"""Inspects a pipeline's sources for `status`, without storing anything that it fetches."""

from collections.abc import Sequence
from contextlib import closing, suppress

from headwater.ingest.connectors import open_connector
from headwater.ingest.fetch_errors import RequestRefused, StillArriving, Unavailable
from headwater.intake.backlog import Backlog, LeftOut, LeftOutReason, with_skipped
from headwater.intake.coverage import Coverage
from headwater.intake.feeds import FeedRequest
from headwater.intake.fetching import Fetcher
from headwater.intake.intake import open_feed
from headwater.lake.drafts import Draft
from headwater.project.contracts import Source
from headwater.project.errors import HeadwaterError
from headwater.project.settings import Settings


def left_out(
    settings: Settings, base: Draft, pipeline: str, sources: Sequence[Source]
) -> tuple[LeftOut, ...]:
    """Return the files and days of a pipeline that are neither published nor held."""
    coverage = Coverage(base, pipeline, sources)
    backlog, found = Backlog(base, coverage), list[LeftOut]()
    for source in sources:
        with (
            base.lake.storage.workspace() as scratch,
            closing(open_connector(settings, base.lake, source)) as connector,
        ):
            connector.scratch = scratch
            fetcher = Fetcher(base, source, connector)
            try:
                with suppress(StillArriving):
                    found += backlog.left_out(
                        open_feed(base, source, fetcher, coverage, FeedRequest(()), settings)
                    )
            except (RequestRefused, Unavailable, HeadwaterError) as error:
                found.append(
                    LeftOut(
                        LeftOutReason.UNREACHABLE,
                        source.table.name,
                        details=(connector.secrets.redact(str(error)),),
                    )
                )
    return with_skipped(found, coverage, max([coverage.latest, *filter(coverage.held, coverage.unsettled)]))
