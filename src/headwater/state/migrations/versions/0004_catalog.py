"""What search, access policies and debt keep."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0004", "0003"


def upgrade() -> None:
    op.create_table(
        "declared_tags",
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "catalog_entries",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("origin", sa.Text(), nullable=False, index=True),
        sa.Column("change", sa.BigInteger(), nullable=False, index=True),
        sa.Column("body", sa.Text()),
    )
    op.create_table(
        "table_uses",
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("day", sa.Date(), primary_key=True),
        sa.Column("queries", sa.Integer(), nullable=False),
    )
    op.create_table(
        "search_votes",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("terms", sa.String(24), primary_key=True),
        sa.Column("voter", sa.String(255), primary_key=True),
        sa.Column("clicks", sa.Integer(), nullable=False),
        sa.Column("thumb", sa.Integer(), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
    )
    op.create_table(
        "followers",
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("release", sa.Integer(), nullable=False),
    )
