"""What every route module is given."""

from dataclasses import dataclass

from headwater.api import Project
from headwater.extensions.features.online.service import Service


@dataclass(frozen=True)
class ServerContext:
    project: Project
    online: Service
    log: float  # the share of requests whose values are logged
