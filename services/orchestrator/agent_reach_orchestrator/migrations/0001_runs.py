"""Definitions, runs and steps."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "definitions",
        sa.Column("revision", sa.Text, primary_key=True),
        sa.Column("capability", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("started_by", sa.Text, nullable=False),
        sa.Column("workflow", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, sa.ForeignKey("definitions.revision"), nullable=False),
        sa.Column("trace_id", sa.Text, nullable=False),
        sa.Column("envelope", sa.LargeBinary, nullable=False),
        sa.Column("state", sa.SmallInteger, nullable=False),
        sa.Column("output", sa.LargeBinary),
        sa.Column("error", sa.LargeBinary),
        sa.Column("started_at_ms", sa.BigInteger, nullable=False),
        sa.Column("ended_at_ms", sa.BigInteger),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("due_at_ms", sa.BigInteger, index=True),
        sa.UniqueConstraint("id", "started_by", name="one_run_for_each_id"),
        sa.Index("runs_by_starter", "started_by", "key"),
    )
    op.create_table(
        "steps",
        sa.Column("run_key", sa.BigInteger, sa.ForeignKey("runs.key"), primary_key=True),
        sa.Column("node", sa.Text, primary_key=True),
        sa.Column("step", sa.LargeBinary, nullable=False),
    )
