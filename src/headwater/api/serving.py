"""The verbs of online feature values."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from headwater.api.base import Base
from headwater.project.errors import HeadwaterError

if TYPE_CHECKING:
    from headwater.extensions.features.online.keys import Moment
    from headwater.extensions.features.online.reader import Features, OnlineReader
    from headwater.extensions.features.online.service import Service
    from headwater.extensions.features.skew import Skew


class Serving(Base):
    def online(self, views: str | Sequence[str], *, log: float = 0) -> OnlineReader:
        """A reader to keep for as long as the process serves. It follows the releases by itself.

        `views` names feature views, or one training set, whose transforms are then applied.
        `log` is the share of requests that are logged for `skew`.
        """
        service = self.online_service()
        reader = _reader(service, views, log)
        service.follow()
        weakref.finalize(reader, service.close)
        return reader

    def features(
        self,
        views: str | Sequence[str],
        request: Mapping[str, Any],
        at: Moment | None = None,
        *,
        gated: bool = False,
    ) -> Features:
        """One request's online values. For more than a few, keep a reader from `online`.

        A fresh view's may be provisional, unless `gated`. Its `provisional` names those.
        """
        with _reader(self.online_service(), views, 0) as reader:
            return reader.get(request, at, gated=gated)

    def skew(self, views: str | Sequence[str] = (), *, since: Moment | None = None) -> Skew:
        """Compare the logged values, or those served `since` a time, with what the offline join now gives."""
        from headwater.extensions.features.online.keys import microseconds
        from headwater.extensions.features.online.log import logged
        from headwater.extensions.features.skew import measure
        from headwater.extensions.features.views import named

        with closing(self.online_service()) as service:
            service.catch_up()  # which clears the log of anyone who has been erased
            names = [views] if isinstance(views, str) else views
            wanted = {view.name for view in named(service.current()[1].views, names)} if names else None
            first = microseconds(since, self.settings.timezone) if since else 0
            lines = [
                line
                for line in logged(service.store)
                if line.served_at >= first and (wanted is None or line.view in wanted)
            ]
        found = measure(self._lake, self.settings.timezone, lines)
        if not found.lookups:
            raise HeadwaterError(
                "No logged value can be compared. Log some with `headwater serve --log 1%`, "
                "or `project.online(VIEWS, log=0.01)`."
            )
        return found

    def online_service(self) -> Service:
        """What the readers of one server share."""
        from headwater.extensions.features.online.service import Service

        return Service(self.settings, self._lake)


def _reader(service: Service, views: str | Sequence[str], log: float) -> OnlineReader:
    from headwater.extensions.features.online.reader import OnlineReader

    try:
        service.catch_up()
        return OnlineReader(service, [views] if isinstance(views, str) else views, log)
    except BaseException:
        service.close()
        raise
