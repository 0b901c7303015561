"""Erasures, and the deliveries that have been screened for them."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0003", "0002"


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("source", sa.String(255), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("marks", sa.Text(), nullable=False),
    )
    op.create_table(
        "screenings",
        sa.Column("sha256", sa.String(64), primary_key=True),
        sa.Column("source", sa.String(255), primary_key=True),
        sa.Column("terms", sa.String(24), nullable=False),
        sa.Column("redacted", sa.Boolean(), nullable=False),
    )
