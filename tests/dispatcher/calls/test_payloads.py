import asyncio
import json

import pytest
from aiohttp import web

from agent_reach import CapabilityProvider
from agent_reach.limits import MIB
from agent_reach.transport.channels import bearer, open_channel
from agent_reach.v1.dispatcher_pb2_grpc import DispatcherServiceStub
from agent_reach.v1.envelope_pb2 import CallBatch, Envelope
from tests.support.waiting import eventually

NUMBERS = {"id": 9007199254740993, "max": 2**63 - 1, "min": -(2**63), "n": 3, "x": 3.0}


@CapabilityProvider(name="echo", read_only=True, timeout_ms=30_000)
class Echo:
    async def execute(self, context):
        return context.payload


@pytest.mark.parametrize("kind", ["http", "agent"])
async def test_payloads_come_back_unchanged(rig, kind):
    await (rig.write("echo") if kind == "http" else rig.serve(Echo()))
    deepest = json.loads("[" * 128 + "]" * 128)
    text = {"订单": "你好 🙂 \0 $context.secret"}

    for payload in (NUMBERS, {"big": 2**64 + 1, "low": -(10**40)}, text, deepest, ["x" * 8 * MIB]):
        result = await rig.reach("echo", payload)

        assert result.error is None
        is_same = repr(result.data) == repr(payload)  # unlike ==, it tells 3 from 3.0
        assert is_same, repr(result.data)[:200]


async def test_what_is_over_the_limit_is_refused_and_other_calls_are_unharmed(rig, backend):
    async def of_size(request):
        return web.json_response("x" * int(request.query["mib"]) * MIB)

    backend.always = of_size
    await rig.read("look", timeout_ms=30_000)

    whole, too_large, sent, small = await asyncio.gather(
        rig.reach("look", {"mib": 6}),
        rig.reach("look", {"mib": 17}),
        rig.reach("look", "x" * 17 * MIB),
        rig.reach("look", {"mib": 0}),
    )

    assert (len(whole.data), small.data) == (6 * MIB, "")
    assert (too_large.code, too_large.retryable) == ("BAD_RESPONSE", False)
    assert sent.code == "BAD_REQUEST"
    assert "16 MiB" in too_large.error
    assert "16 MiB" in sent.error
    assert len(backend.seen) == 3


async def test_a_client_that_never_reads_is_no_longer_served_and_others_are(rig, backend):
    async def one_mib(request):
        return web.Response(body=b'"' + b"x" * MIB + b'"')

    async def is_served(count):
        try:
            return await eventually(lambda: len(backend.seen) >= count, timeout_s=2)
        except AssertionError:
            return False

    backend.always = one_mib
    await rig.read("look")
    async with open_channel(rig.url) as channel:
        stream = DispatcherServiceStub(channel).CallStream(metadata=bearer(rig.token))
        for count in range(1, 200):
            await stream.write(CallBatch(calls=[Envelope(target_capability="look")]))
            if not await is_served(count):
                break

        assert 32 < len(backend.seen) < 100
        assert (await rig.reach("look")).ok
