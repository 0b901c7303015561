"""Opens readers of online feature values, and compares what they served with the offline join."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from headwater.api.session import Session
from headwater.extensions.features.online.keys import Moment, microseconds
from headwater.extensions.features.online.log import logged
from headwater.extensions.features.online.reader import OnlineReader, reader_of
from headwater.extensions.features.online.service import OnlineService
from headwater.extensions.features.views import named
from headwater.project.errors import HeadwaterError

if TYPE_CHECKING:
    from headwater.extensions.features.skew import Skew


def open_reader(service: OnlineService, views: Sequence[str], log: float) -> OnlineReader:
    """Return a reader over an up-to-date store. If that fails, the service is closed."""
    try:
        service.catch_up()
        return reader_of(service, views, log)
    except BaseException:
        service.close()
        raise


def following_reader(service: OnlineService, views: Sequence[str], log: float) -> OnlineReader:
    """Return a reader whose service follows new releases, until the reader is garbage-collected."""
    reader = open_reader(service, views, log)
    service.follow()
    weakref.finalize(reader, service.close)
    return reader


def measure_skew(session: Session, views: Sequence[str], since: Moment | None) -> Skew:
    from headwater.extensions.features.skew import measure

    timezone = session.settings.timezone
    with closing(OnlineService(session.settings, session.lake)) as service:
        service.catch_up()  # which clears the log of anyone who has been erased
        wanted = {view.name for view in named(service.current()[1].views, views)} if views else None
        first = microseconds(since, timezone) if since else 0
        lines = [
            line
            for line in logged(service.store)
            if line.served_at >= first and (wanted is None or line.view in wanted)
        ]
    found = measure(session.lake, timezone, lines)
    if not found.lookups:
        raise HeadwaterError(
            "No logged value can be compared. Log some with `headwater serve --log 1%`, "
            "or `project.online(VIEWS, log=0.01)`."
        )
    return found
