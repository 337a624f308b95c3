import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.envelope_pb2 import Envelope
from agent_reach.v1.orchestrator_pb2 import Step
from agent_reach_common.sql import open_database
from agent_reach_orchestrator.store import RunStore
from agent_reach_orchestrator.tables import MIGRATIONS, metadata


@pytest.fixture
async def database(settings):
    database = open_database("orchestrator", settings, MIGRATIONS)
    yield database
    await database.close()


async def lapsed_run(store, run_id):
    claim = await store.create(Envelope(envelope_id=run_id, revision="r"), Capability(name="flow"))
    await store.save(claim, [Step(id="first")], None)
    await store.extend([claim], 0)
    return claim


async def test_the_migrated_schema_is_the_one_in_tables(database):
    def differences(connection):
        options = {"version_table": "orchestrator_schema_version"}
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    assert await database.read(differences) == []


async def test_one_of_several_claimants_wins_and_the_old_holder_can_save_nothing(database):
    store = RunStore(database)
    old = await lapsed_run(store, "contested")

    claimed = await asyncio.gather(*(store.claim_due(10) for _ in range(4)))

    (winner,) = [claim for claims in claimed for claim in claims]
    assert list(winner.steps) == ["first"]
    assert not await store.save(old, [Step(id="late")], None)
    assert await store.save(winner, [], None)


async def test_an_orchestrator_does_not_take_a_lapsed_run_from_itself(database):
    store = RunStore(database)
    mine = await lapsed_run(store, "mine")

    assert await store.claim_due(10, held=[mine.key]) == []
    assert await store.save(mine, [Step(id="in_flight")], None)
