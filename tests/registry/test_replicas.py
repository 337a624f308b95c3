import asyncio

import pytest

from agent_reach.v1.registry_pb2 import RollbackRequest
from tests.support.mesh import Mesh
from tests.support.registry import http_read, in_etcd, names_in, refusal, running_registry


@pytest.fixture
async def replicas(tmp_path, etcd):
    settings = in_etcd(etcd.url)
    async with (
        running_registry(tmp_path, **settings) as one,
        running_registry(tmp_path, **settings) as other,
    ):
        yield one, other


async def test_concurrent_applies_through_two_replicas_lose_nothing(replicas):
    names = [f"c{n:02}" for n in range(30)]

    await asyncio.gather(*(replicas[n % 2].apply([http_read(x)]) for n, x in enumerate(names)))

    assert [await names_in(replica) for replica in replicas] == [names, names]


async def test_a_key_made_through_one_replica_works_at_once_on_the_other(replicas):
    one, other = replicas

    async with Mesh(other.url, await one.key("bot")) as bot:
        assert await names_in(bot, "agent") == ["bot"]


async def test_an_apply_beyond_one_etcd_transaction_is_all_or_nothing(replicas):
    one, other = replicas
    documents = [http_read(f"c{n}", description=f"{n} " + "x" * 12_000) for n in range(200)]
    broken = {"workflow": "w", "nodes": [{"id": "a", "capability": "missing"}]}

    assert "missing" in str(await refusal(one.apply([*documents, broken])))
    assert await names_in(other) == []

    applying = asyncio.create_task(one.apply(documents))
    counts = {0}
    while not applying.done():
        counts.add(len(await names_in(other)))
    await applying
    assert counts | {len(await names_in(other))} == {0, 200}


async def test_a_request_id_is_known_to_the_other_replica(replicas):
    one, other = replicas
    for version in "123":
        await one.apply([http_read("x", version=version)])
    request = RollbackRequest(name="x", request_id="r-1")

    assert await one.rpc("Rollback", request) == await other.rpc("Rollback", request)
