from collections import Counter

import pytest

from agent_reach.v1 import registry_pb2 as pb
from tests.support.registry import http_read, refusal, registration_of


@pytest.fixture
def release(mesh, backend):
    async def release(*versions, percent=None):
        for version in versions:
            document = http_read("x", f"{backend.url}/v{version}", version=version)
            await mesh.apply([document], percent=percent)

    return release


async def served(client, **options):
    result = await client.reach("x", **options)
    assert result.data == {"target": f"/v{result.version}"}, result.error
    return result.version


async def all_served(client):
    return {await served(client, session_id=f"s{n}") for n in range(40)}


async def test_the_same_descriptor_in_another_key_order_changes_nothing(mesh):
    def register(schema):
        capability = {"name": "x", "input_schema_json": schema}
        return mesh.rpc("RegisterCapability", pb.RegisterCapabilityRequest(capability=capability))

    first = await register('{"type":"object","properties":{"a":{},"b":{}}}')
    before = await registration_of(mesh, "x")
    again = await register('{ "properties": {"b": {}, "a": {}}, "type": "object" }')

    assert first.changes[0].action == pb.ACTION_CREATED
    assert again.changes[0].action == pb.ACTION_UNCHANGED
    assert await registration_of(mesh, "x") == before


async def test_a_rollout_splits_sessions_and_keeps_each_on_its_side(mesh, client, release):
    async def sides():
        return [await served(client, session_id=f"s{n}") for n in range(300)]

    await release("1")
    await release("2", percent=10)
    first = await sides()

    assert 15 <= Counter(first)["2"] <= 45
    assert await sides() == first
    await mesh.rollout("x", {"1": 50, "2": 50})
    assert ("2", "1") not in zip(first, await sides(), strict=True)


async def test_a_pin_reaches_a_version_that_has_no_share(client, release):
    await release("1", "2")

    assert [await served(client), await served(client, version="1")] == ["2", "1"]
    assert (await client.reach("x", version="3")).code == "NOT_FOUND"


async def test_each_rollback_goes_one_version_back_until_there_is_none(mesh, client, release):
    await release("1", "2", "3")
    await release("4", percent=50)

    for version in "321":
        await mesh.rollback("x")
        assert await all_served(client) == {version}
    assert "no earlier revision" in (await refusal(mesh.rollback("x"))).message


async def test_a_rollback_never_promotes_a_canary(mesh, client, release):
    await release("0", "1")
    await release("2", percent=10)
    await release("3")

    for version in "10":
        await mesh.rollback("x")
        assert await all_served(client) == {version}


async def test_a_version_wound_down_to_nothing_can_still_be_rolled_back_to(mesh, client, release):
    await release("1")
    await release("2", percent=10)
    await mesh.rollout("x", {"1": 0, "2": 100})
    await release("3")

    for version in "21":
        await mesh.rollback("x")
        assert await served(client) == version


async def test_a_second_rollback_does_not_return_to_what_the_first_withdrew(mesh, client, release):
    await release("0", "1", "2")
    await mesh.rollout("x", {"1": 100, "2": 0})

    for version in "10":
        await mesh.rollback("x")
        assert await served(client) == version


@pytest.mark.parametrize(
    ("shares", "cause"), [({"1": 90, "2": 20}, "add up to 110"), ({"9": 100}, "It has 1, 2")]
)
async def test_a_wrong_rollout_changes_nothing(mesh, release, shares, cause):
    await release("1", "2")
    before = await registration_of(mesh, "x")

    assert cause in (await refusal(mesh.rollout("x", shares))).message
    assert await registration_of(mesh, "x") == before


async def test_ten_revisions_are_kept_with_the_one_that_serves(mesh, release):
    await release("0")
    await release(*map(str, range(1, 13)), percent=1)

    kept = [each.capability.version for each in (await registration_of(mesh, "x")).revisions]

    assert kept == ["0", *map(str, range(4, 13))]
