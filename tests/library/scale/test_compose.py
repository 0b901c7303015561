"""The Compose file, as far as it can be checked with no Docker engine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pyspark
import pytest
import yaml

from tests.library.conftest import lacking

SECRETS = ("POSTGRES_PASSWORD", "S3_SECRET_KEY", "AIRFLOW_PASSWORD", "AIRFLOW_SECRET", "AIRFLOW_FERNET_KEY")


@pytest.fixture
def infra(shop):
    """As a new project has it."""
    return shop.root / "infra"


@pytest.fixture
def services(infra):
    return yaml.safe_load((infra / "compose.yml").read_text())["services"]


def test_compose_accepts_it_only_with_every_secret(infra, pytestconfig):
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(program[0]):
        lacking(pytestconfig, "Docker Compose is not installed")

    def config(names):
        (infra / ".env").write_text("".join(f"{name}=x\n" for name in names))
        command = [*program, "--file", infra / "compose.yml", "--profile", "marquez", "config", "--quiet"]
        environment = {name: value for name, value in os.environ.items() if name not in SECRETS}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert (done := config(SECRETS)).returncode == 0, done.stderr
    assert config(SECRETS[1:]).returncode != 0


def test_ports_are_on_loopback_and_no_secret_has_a_default(services):
    assert all(port.startswith("127.0.0.1:") for s in services.values() for port in s.get("ports", ()))
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            if re.search(r"(PASSWORD|SECRET|_KEY|DATABASE|CONN(_ASYNC)?)$", name):
                assert re.search(rf"\$\{{({'|'.join(SECRETS)}):\?", value), name


def test_every_address_names_a_service_and_every_mounted_file_exists(services, infra):
    hosts = set(re.findall(r"(?:(?:http|spark|sc)://|\}@)([a-z][\w-]*)", str(services)))
    assert {"postgres", "s3", "spark-master", "spark-connect", "api-server"} == hosts <= services.keys()
    mounted = [volume.partition(":")[0] for s in services.values() for volume in s.get("volumes", ())]
    assert all((infra / path).is_file() for path in mounted if path.startswith("./"))


def test_airflow_has_all_its_parts_and_marquez_is_optional(services):
    for name in ("api-server", "scheduler", "dag-processor", "triggerer"):
        assert name in str(services[name]["command"])
        assert services[name]["environment"]["HEADWATER_PROJECT"] == "/project"
    assert {name for name, service in services.items() if "profiles" in service} == {"marquez", "marquez-web"}


def test_hadoop_aws_matches_pysparks_hadoop(services):
    (jar,) = Path(pyspark.__file__).parent.glob("jars/hadoop-client-api-*.jar")
    assert f"hadoop-aws:{jar.stem.rpartition('-')[2]} " in services["spark-connect"]["command"]


def test_secrets_stay_out_of_the_image_and_of_git(infra):
    assert "**/.env" in (infra / "Dockerfile.dockerignore").read_text().split()
    assert ".env" in (infra.parent / ".gitignore").read_text().split()
