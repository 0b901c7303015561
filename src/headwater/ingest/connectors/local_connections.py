"""Reads the connections that were made in the Airflow of `headwater up`, whether or not it is running."""

from configparser import ConfigParser
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from headwater._compat.airflow.connections import WrongFernetKey, read_connection
from headwater.project.errors import ProjectError
from headwater.project.settings import environment_value
from headwater.state.engines import explained, parse_url


def stored_connection(home: Path, connection_id: str) -> dict[str, Any] | None:
    """Return the connection's fields, or None if the Airflow in this folder has no such connection."""
    config = ConfigParser(interpolation=None)
    if not config.read(home / "airflow.cfg", encoding="utf-8"):
        return None

    def setting(section: str, name: str) -> str:
        given = environment_value(f"AIRFLOW__{section}__{name}".upper())
        return given or str(config.get(section, name, fallback=""))

    url = parse_url(setting("database", "sql_alchemy_conn") or "sqlite://")
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        return None
    try:
        with explained(), sa.create_engine(url, poolclass=sa.NullPool).connect() as database:
            return read_connection(database, connection_id, setting("core", "fernet_key"))
    except WrongFernetKey:
        raise ProjectError(
            f"The connection '{connection_id}' of `headwater up` cannot be decrypted. "
            "Set AIRFLOW__CORE__FERNET_KEY to the key with which it was saved."
        ) from None
