import os
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.workspace import Workspace

# No shrinking: an example here can be a dozen runs of a pipeline.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

# Tests use lakes of their own, and send events nowhere, whatever the shell has set.
for name in list(os.environ):
    if name.startswith(("HEADWATER_", "OPENLINEAGE", "AIRFLOW", "DBT_")) and name != "HEADWATER_TEST_DATA":
        del os.environ[name]


@pytest.fixture
def new_workspace(tmp_path):
    numbers = count()
    return lambda: Workspace(tmp_path / f"shop{next(numbers)}")


@pytest.fixture
def shop(new_workspace):
    return new_workspace()


@pytest.fixture(scope="session")
def outside_data():
    if "HEADWATER_TEST_DATA" not in os.environ:
        pytest.skip("HEADWATER_TEST_DATA does not name the folder of outside test data")
    return Path(os.environ["HEADWATER_TEST_DATA"])
