"""The orchestrator's tables. A change here needs a migration."""

from pathlib import Path
from typing import Final

import sqlalchemy as sa

from agent_reach_common.sql import SERIAL

MIGRATIONS: Final = Path(__file__).parent / "migrations"

metadata: Final = sa.MetaData()

# A run keeps the definition that it started with, whatever becomes of the catalog.
definitions: Final = sa.Table(
    "definitions",
    metadata,
    sa.Column("revision", sa.Text, primary_key=True),
    sa.Column("capability", sa.LargeBinary, nullable=False),
)

runs: Final = sa.Table(
    "runs",
    metadata,
    sa.Column("key", SERIAL, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("started_by", sa.Text, nullable=False),
    sa.Column("workflow", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("revision", sa.Text, sa.ForeignKey("definitions.revision"), nullable=False),
    sa.Column("trace_id", sa.Text, nullable=False),
    sa.Column("envelope", sa.LargeBinary, nullable=False),  # the call that started it
    sa.Column("state", sa.SmallInteger, nullable=False),
    sa.Column("output", sa.LargeBinary),
    sa.Column("error", sa.LargeBinary),  # bytes, as PostgreSQL's text cannot hold every character
    sa.Column("started_at_ms", sa.BigInteger, nullable=False),
    sa.Column("ended_at_ms", sa.BigInteger),
    # Counts the times that it was claimed. Only the latest claim may write.
    sa.Column("epoch", sa.Integer, nullable=False),
    # When any orchestrator may claim it; null when there is nothing to do. This is the queue.
    sa.Column("due_at_ms", sa.BigInteger, index=True),
    sa.UniqueConstraint("id", "started_by", name="one_run_for_each_id"),
    sa.Index("runs_by_starter", "started_by", "key"),
)

steps: Final = sa.Table(
    "steps",
    metadata,
    sa.Column("run_key", sa.BigInteger, sa.ForeignKey("runs.key"), primary_key=True),
    sa.Column("node", sa.Text, primary_key=True),
    sa.Column("step", sa.LargeBinary, nullable=False),
)
