import os
import signal

import psutil
import pytest

from agent_reach_common.sql import open_database, postgres
from agent_reach_common.sql.database import BatchStatement, DatabaseError
from agent_reach_dispatcher.tables import MIGRATIONS
from tests.support.registry import settings_for
from tests.support.servers import Postgres

ADD_KEYS = BatchStatement(
    {"key": "bigint"}, "INSERT INTO trace_keys (key, block_id) SELECT key, 1 FROM batch"
)


async def test_a_batch_on_a_frozen_server_fails_and_the_next_works(tmp_path, monkeypatch):
    monkeypatch.setattr(postgres, "_BATCH_TIMEOUT_S", 1)
    async with Postgres() as server:
        database = open_database(
            "dispatcher", settings_for(tmp_path, database_url=server.url()), MIGRATIONS
        )
        assert await database.write_batch(ADD_KEYS, [(1,), (2,)]) == 2
        workers = psutil.Process(server.popen.pid).children()

        for worker in workers:
            os.kill(worker.pid, signal.SIGSTOP)
        try:
            with pytest.raises(DatabaseError):
                await database.write_batch(ADD_KEYS, [(3,)])
        finally:
            for worker in workers:
                os.kill(worker.pid, signal.SIGCONT)

        assert await database.write_batch(ADD_KEYS, [(4,)]) == 1
        await database.close()
