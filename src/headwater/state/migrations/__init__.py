"""Brings a database up to today's schema. Alembic is slow to import, so only a database that needs it loads this."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from headwater.state import schema


def upgrade(connection: sa.Connection, to: str = schema.REVISION) -> None:
    """Migrate within the connection's transaction, so that a crash leaves the earlier schema whole."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, to)
