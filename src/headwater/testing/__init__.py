"""pytest fixtures for a project's own tests. One line in `conftest.py` provides them:

    from headwater.testing import lake, run_job

No engine is imported until a test asks for a fixture, so pytest starts quickly.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from headwater.testing.jobs import JobCaller
    from headwater.testing.throwaway_lake import ThrowawayLake

__all__ = ["lake", "run_job"]


@pytest.fixture
def run_job(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[JobCaller]:
    """Call one of the project's Spark jobs on a few rows: `run_job("orders", raw_orders=[{"id": 1}])`."""
    from headwater.testing.jobs import job_caller

    with job_caller(request.path, tmp_path_factory.mktemp("job")) as caller:
        yield caller


@pytest.fixture
def lake(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[ThrowawayLake]:
    """An empty lake for one test, in which to deliver rows, run the project's pipelines and query the result."""
    from headwater.testing.throwaway_lake import throwaway_lake

    with throwaway_lake(request.path, tmp_path_factory.mktemp("lake")) as opened:
        yield opened
