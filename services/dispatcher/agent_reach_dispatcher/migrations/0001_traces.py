"""Traces, in blocks."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "trace_blocks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("written_at_ms", sa.BigInteger, nullable=False, index=True),
        sa.Column("calls", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "trace_keys",
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("block_id", sa.BigInteger, primary_key=True, autoincrement=False, index=True),
        sqlite_with_rowid=False,
    )
