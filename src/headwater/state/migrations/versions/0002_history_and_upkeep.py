"""Times, expiry, tags and footprints of releases, and the queue of runs that wait to publish."""

import json
from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade() -> None:
    op.add_column("releases", sa.Column("published", sa.Float(), nullable=False, server_default="0"))
    op.add_column("releases", sa.Column("expired", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("releases", sa.Column("footprint", sa.Text()))
    connection = op.get_bind()
    for number, body in connection.execute(sa.text("select number, body from releases")).all():
        published = datetime.fromisoformat(json.loads(str(body))["published_at"]).timestamp()
        connection.execute(
            sa.text("update releases set published = :published where number = :number"),
            {"published": published, "number": number},
        )
    op.create_index("ix_releases_published", "releases", ["published"])
    op.add_column("runs", sa.Column("began_on", sa.Integer(), nullable=False, server_default="0"))
    op.create_index("ix_runs_finished", "runs", ["finished"])
    op.create_table(
        "tags",
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("release", sa.Integer(), nullable=False),
    )
    op.create_table(
        "proposals",
        sa.Column("run_id", sa.String(36), primary_key=True),
        sa.Column("ticket", sa.Integer(), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
