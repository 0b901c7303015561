"""The uses of a project's tables that lie outside it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Exposure:
    """A dbt exposure: a dashboard or another use of the project's tables."""

    name: str
    kind: str
    owner: str
    url: str
    tables: tuple[str, ...]
    description: str = ""
    tags: tuple[str, ...] = ()
