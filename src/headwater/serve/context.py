"""The state that the server's routes share."""

from dataclasses import dataclass

from headwater.api import Project
from headwater.extensions.features.online.service import OnlineService


@dataclass(frozen=True)
class ServerContext:
    """The project and the online store, which each route module is given."""

    project: Project
    online: OnlineService
    log: float  # the share of requests whose values are logged
