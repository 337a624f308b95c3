import asyncio
import threading

import grpc
import pytest

from agent_reach import Context, ReachClient, Refusal, capability
from agent_reach.transport.channels import bearer, open_channel
from agent_reach.v1.envelope_pb2 import CallBatch, Envelope
from agent_reach.v1.provider_pb2_grpc import ProviderServiceStub
from tests.support.waiting import eventually
from tests.support.workflows import Desk


async def test_plain_handlers_run_together_off_the_loop(mesh, client):
    everyone = threading.Barrier(8)

    @capability(read_only=True)
    def meet() -> int:
        return everyone.wait(4)

    await mesh.serve(meet)
    results = await asyncio.gather(*(client.reach("meet") for _ in range(8)))

    assert sorted(result.data for result in results) == list(range(8))


async def test_nested_calls_carry_the_trace_the_deadline_and_the_hops(mesh, client):
    @capability(read_only=True, timeout_ms=60_000)
    def inner(context: Context) -> list:
        return [context.trace_id, context.session_id, context.hop_count, context.remaining_s]

    @capability(read_only=True, timeout_ms=60_000)
    def by_sync_client() -> list:
        with ReachClient(mesh.url, mesh.token) as own:
            return own.reach("inner").data

    @capability(read_only=True, timeout_ms=60_000)
    async def by_async_client() -> list:
        return (await client.reach("by_sync_client", timeout_s=50)).data

    await mesh.serve(inner, by_sync_client, by_async_client)
    result = await client.reach("by_async_client", timeout_s=10, session_id="chat")

    assert result.data[:3] == [result.trace_id, "chat", 2]
    assert 0 < result.data[3] < 10


async def test_an_agent_that_calls_itself_is_stopped_at_the_hop_limit(mesh, client):
    @capability(read_only=True)
    async def again(context: Context) -> list:
        result = await client.reach("again")
        return [context.hop_count, *(result.data or [result.code])]

    await mesh.serve(again)

    assert (await client.reach("again")).data == [0, 1, 2, 3, "HOP_LIMIT"]


async def test_a_read_is_cancelled_at_its_deadline_and_a_write_is_not(mesh, client):
    release, endings = asyncio.Event(), {}

    async def wait(name):
        try:
            await release.wait()
            endings[name] = "finished"
        except asyncio.CancelledError:
            endings[name] = "cancelled"
            raise

    @capability(read_only=True)
    async def read() -> None:
        await wait("read")

    @capability
    async def write() -> None:
        await wait("write")

    await mesh.serve(read, write)
    codes = [(await client.reach(name, timeout_s=1)).code for name in ("write", "read")]
    await eventually(lambda: "read" in endings)
    release.set()
    await eventually(lambda: "write" in endings)

    assert codes == ["OUTCOME_UNKNOWN", "TIMEOUT"]
    assert endings == {"read": "cancelled", "write": "finished"}


async def test_only_a_refusal_promises_that_nothing_was_done(mesh, client):
    errors = [Refusal("no stock"), KeyError("hunter2"), SystemExit(1), StopIteration()]

    @capability
    def fail(index: int) -> None:
        raise errors[index]

    await mesh.serve(fail)
    refused, *raised = [await client.reach("fail", {"index": i}) for i in range(len(errors))]

    assert (refused.code, refused.effect, refused.error) == ("FAILED", "NONE", "no stock")
    assert {(each.code, each.effect) for each in raised} == {("OUTCOME_UNKNOWN", "UNKNOWN")}
    assert "hunter2" not in raised[0].error


async def test_a_write_whose_reply_is_not_json_was_still_applied(mesh, client):
    @capability
    def odd():
        return object()

    await mesh.serve(odd)
    result = await client.reach("odd")

    assert (result.code, result.effect) == ("BAD_RESPONSE", "APPLIED")


async def test_a_call_that_bypasses_the_dispatcher_is_refused(mesh):
    desk = Desk()
    batch = CallBatch(calls=[Envelope(target_capability="change", timeout_ms=5000)])

    async with open_channel(await mesh.serve(desk.change)) as channel:
        for metadata in ((), bearer(mesh.token)):
            stream = ProviderServiceStub(channel).CallStream(iter([batch]), metadata=metadata)
            with pytest.raises(grpc.aio.AioRpcError):
                await stream.read()

    assert desk.calls == []
