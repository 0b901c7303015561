"""The work of dbt's hooks that waits for a release, and an index that finds a table's head without reading its past ones."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0008", "0007"


def upgrade() -> None:
    op.create_table(
        "pending_effects",
        sa.Column("run_id", sa.String(36), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("table_heads_current", "table_heads", ["name", "until"])
