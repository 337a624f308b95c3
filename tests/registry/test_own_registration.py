"""What an agent's own descriptors do to the catalog, and how long its instances are listed."""

import json

from agent_reach import capability
from agent_reach.v1 import registry_pb2 as pb
from agent_reach.v1.catalog_pb2 import INSTANCE_KIND_AGENT
from tests.support.mesh import Mesh
from tests.support.registry import (
    Wire,
    http_read,
    in_etcd,
    refusal,
    registration_of,
    running_registry,
)
from tests.support.waiting import eventually, free_port


def provider(version, **fields):
    @capability(name="x", version=version, read_only=True, **fields)
    def answer() -> str:
        """Say which version this is."""
        return version

    return answer


async def register(mesh, lease_s=0, **descriptor):
    request = pb.RegisterInstanceRequest(
        address=f"127.0.0.1:{free_port()}",
        capabilities=[{"name": "x", **descriptor}],
        lease_s=lease_s,
    )
    return (await mesh.rpc("RegisterInstance", request)).instance


async def agents_listed(mesh):
    listed = await mesh.rpc("ListInstances", pb.ListInstancesRequest())
    return [each.address for each in listed.instances if each.kind == INSTANCE_KIND_AGENT]


async def lists(mesh, addresses):
    return await agents_listed(mesh) == addresses


async def test_an_agent_adds_a_missing_capability_and_then_a_revision(mesh, client):
    await mesh.serve(provider("1"))
    assert (await client.reach("x")).data == "1"

    await mesh.serve(provider("2"))
    assert (await client.reach("x")).data == "2"


async def test_an_agent_cannot_let_more_callers_in_than_were_applied(mesh, client):
    await mesh.apply([{"capability": "x", "version": "1", "roles": ["staff"]}])
    guest = await mesh.session("guest", roles=["guest"])

    for version in "21":
        await mesh.serve(provider(version, roles=["guest"]))

        assert (await client.reach("x")).data == version
        assert (await guest.reach("x")).code == "DENIED"
        assert (await guest.reach("x", version=version)).code == "DENIED"


async def test_an_agents_new_revision_keeps_the_applied_rules(mesh):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
    rules = {"input_schema": schema, "output_schema": schema, "timeout_ms": 50}
    await mesh.apply([{"capability": "x", "version": "1", **rules}])
    loose = {"input_schema_json": "{}", "output_schema_json": "{}", "timeout_ms": 9000}

    await register(mesh, version="2", description="New", read_only=True, idempotent=True, **loose)

    new = (await registration_of(mesh, "x")).revisions[-1].capability
    assert (new.version, new.description, new.timeout_ms) == ("2", "New", 50)
    assert not new.read_only
    assert not new.idempotent
    assert json.loads(new.input_schema_json) == json.loads(new.output_schema_json) == schema


async def test_an_agent_that_starts_again_does_not_undo_a_rollback(mesh, client):
    await mesh.serve(provider("1"))
    await mesh.serve(provider("2"))
    await mesh.rollback("x")

    await mesh.serve(provider("2"))
    await mesh.serve(provider("3"))

    assert {(await client.reach("x")).data for _ in range(10)} == {"1"}


async def test_agents_revisions_do_not_push_out_the_one_to_roll_back_to(mesh):
    for version in "12":
        await mesh.apply([{"capability": "x", "version": version}])
    first = (await registration_of(mesh, "x")).revisions[0].id
    for build in range(12):
        await register(mesh, version=f"build-{build}")

    assert [each.revision for each in (await mesh.rollback("x")).registration.rollout] == [first]


async def test_an_agent_cannot_serve_an_http_capability(mesh):
    await mesh.apply([http_read("x")])

    assert "its backend is http" in (await refusal(register(mesh))).message
    assert await agents_listed(mesh) == []


async def test_a_clean_stop_takes_an_instance_off_the_list(mesh):
    async with mesh.agent(provider("1")).serving() as address:
        assert await agents_listed(mesh) == [address]

    await eventually(lambda: lists(mesh, []))


async def test_a_silent_instance_is_dropped_while_one_that_heartbeats_stays(mesh):
    alive = await mesh.serve(provider("1"), heartbeat_s=0.5)
    silent = await register(mesh, lease_s=2)
    assert silent.address in await agents_listed(mesh)

    await eventually(lambda: lists(mesh, [alive]))

    late = await refusal(mesh.rpc("Heartbeat", pb.HeartbeatRequest(instance_id=silent.id)))
    assert late.code == "NOT_FOUND"


async def test_an_agent_whose_lease_ran_out_in_an_outage_registers_again(etcd, tmp_path):
    settings = in_etcd(etcd.url)
    async with (
        running_registry(tmp_path, **settings) as mesh,
        Wire(int(mesh.url.rpartition(":")[2])) as wire,
        Mesh(wire.address, mesh.token) as far_side,
    ):
        address = await far_side.serve(provider("1"), heartbeat_s=0.5)
        wire.cut()
        await eventually(lambda: lists(mesh, []))

        wire.mend()

        await eventually(lambda: lists(mesh, [address]))
