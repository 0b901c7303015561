import gc
import os
import shutil
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy as sa
from dbt_common.tests import enable_test_caching
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

from headwater.state import migrations
from tests.library.servers import S3, Postgres, Redis, find_initdb
from tests.library.workspace import Workspace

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
# Hypothesis also draws constants from whichever modules are loaded, so the examples would depend on the tests' order.
providers.is_local_module_file = lambda path: False

# dbt would parse its own macros for each new project, and the collector would sweep the engines' objects.
enable_test_caching()
gc.set_threshold(200_000, 20, 100)

# A `make` that a test runs must not inherit the variables of the `make test` that started it.
for name in ("MAKEFLAGS", "MAKELEVEL", "TESTS", "SLOW", "TEST_OPTIONS"):
    os.environ.pop(name, None)
# Tests use lakes of their own, and send events nowhere, whatever the shell has set.
for name in list(os.environ):
    if (
        name.startswith(("HEADWATER_", "OPENLINEAGE", "AIRFLOW", "DBT_", "AWS_"))
        and name != "HEADWATER_TEST_DATA"
    ):
        del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull
)
os.environ["HEADWATER_WARM"] = "0"  # no test may leave a server behind
# No JVM here lives long enough to repay its optimising compiler.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
# The workers fill the cores, and idle BLAS threads spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

if (
    not Path(__file__).parents[2].joinpath("infra/example_deliveries.py").exists()
):  # a fork has removed the example
    collect_ignore = ["example", "airflow/test_live.py", "scale/test_example.py"]


@pytest.fixture(scope="session")
def migrated_sqlite():
    """The statements that make a new SQLite catalog, as the migrations leave it."""
    engine = sa.create_engine("sqlite://")
    with engine.begin() as connection:
        migrations.upgrade(connection)
        dump = list(connection.connection.driver_connection.iterdump())
    engine.dispose()
    return [line for line in dump if line.startswith(("CREATE", "INSERT"))]


@pytest.fixture(autouse=True)
def _quick_new_catalogs(request, migrated_sqlite, monkeypatch):
    """Alembic would take a tenth of the suite's time to make each test's catalog. Its own tests still use it."""
    upgrade = migrations.upgrade

    def replay(connection, *revision):
        if revision or connection.dialect.name != "sqlite" or sa.inspect(connection).get_table_names():
            upgrade(connection, *revision)
        else:
            for statement in migrated_sqlite:
                connection.exec_driver_sql(statement)

    if request.path.parent.name not in ("state", "released"):
        monkeypatch.setattr(migrations, "upgrade", replay)


@pytest.fixture
def new_workspace(tmp_path):
    numbers = count()
    return lambda: Workspace(tmp_path / f"shop{next(numbers)}")


@pytest.fixture
def shop(new_workspace):
    return new_workspace()


@pytest.fixture(scope="session")
def outside_data(pytestconfig):
    if "HEADWATER_TEST_DATA" not in os.environ:
        lacking(pytestconfig, "HEADWATER_TEST_DATA does not name the folder of outside test data")
    return Path(os.environ["HEADWATER_TEST_DATA"])


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    if not find_initdb():
        lacking(pytestconfig, "PostgreSQL is not installed")
    with Postgres.running() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server(pytestconfig):
    if not (shutil.which("redis-server") and find_spec("redis")):
        lacking(pytestconfig, "Redis or its Python client is not installed")
    with Redis.running() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3.running() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def _scaled(request):
    if request.config.getoption("--scaled"):
        Workspace.servers = {
            "HEADWATER_DATABASE": request.getfixturevalue("postgres").new_database,
            "HEADWATER_LAKE": request.getfixturevalue("s3").new_lake,
        }
        os.environ.update(request.getfixturevalue("s3").environment)


def pytest_addoption(parser):
    parser.addoption("--expectations", type=int, default=3, help="Generated examples of each GX expectation.")
    parser.addoption("--scaled", action="store_true", help="Put every Workspace on PostgreSQL and S3.")
    parser.addoption("--crashes", type=int, default=2, help="How often to crash each verb, in each way.")
    parser.addoption("--histories", type=int, default=6, help="How many generated histories to live through.")
    parser.addoption("--expressions", type=int, default=150, help="How many to compare on Sail and Spark.")
    parser.addoption("--small-disk", type=Path, help="A folder on a disk that the crash tests may fill.")
    parser.addoption("--no-skips", action="store_true", help="Fail a test that lacks what it needs.")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would sweep all that the tests import


def lacking(config, reason):
    (pytest.fail if config.getoption("--no-skips") else pytest.skip)(reason)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        if not shutil.which(marker.args[0]):
            lacking(item.config, f"{marker.args[0]} is not installed")
