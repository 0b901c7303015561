"""What monitors keep."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0006", "0005"


def upgrade() -> None:
    for table, column in (("verdicts", "body"), ("retraining_signals", "sender")):
        op.create_table(
            table,
            sa.Column("monitor", sa.String(255), primary_key=True),
            sa.Column("day", sa.Date(), primary_key=True),
            sa.Column(column, sa.Text(), nullable=False),
        )
