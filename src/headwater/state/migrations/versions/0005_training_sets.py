"""Training sets."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0005", "0004"


def upgrade() -> None:
    op.create_table(
        "training_sets",
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
