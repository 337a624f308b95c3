"""The dispatcher's tables. A change here needs a migration."""

from pathlib import Path
from typing import Final

import sqlalchemy as sa

from agent_reach_common.sql import SERIAL

MIGRATIONS: Final = Path(__file__).parent / "migrations"

metadata: Final = sa.MetaData()

trace_blocks: Final = sa.Table(
    "trace_blocks",
    metadata,
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("written_at_ms", sa.BigInteger, nullable=False, index=True),
    sa.Column("calls", sa.LargeBinary, nullable=False),
)

trace_keys: Final = sa.Table(
    "trace_keys",
    metadata,
    sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("block_id", sa.BigInteger, primary_key=True, autoincrement=False, index=True),
    sqlite_with_rowid=False,
)
