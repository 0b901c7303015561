"""The branches that `preview` builds."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0009", "0008"


def upgrade() -> None:
    op.create_table(
        "branches",
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("run_id", sa.String(36), nullable=False, unique=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("contents", sa.Text(), nullable=False),
    )
    condition = sa.text("branch is not null")
    for table in ("events", "lineage_builds"):
        op.add_column(table, sa.Column("branch", sa.String(36)))
        op.create_index(
            f"{table}_of_branches", table, ["branch"], sqlite_where=condition, postgresql_where=condition
        )
