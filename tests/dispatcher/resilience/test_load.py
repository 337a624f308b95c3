import asyncio
from collections import Counter

import pytest

from agent_reach_dispatcher.stages import protection
from tests.support.rig import Gate, codes
from tests.support.waiting import eventually


async def stuck_calls(rig, name, count, payload=None):
    gate = Gate()
    rig.backend.answer_next(*[gate] * count)
    calls = asyncio.gather(*(rig.reach(name, payload) for _ in range(count)))
    await eventually(lambda: len(rig.backend.seen) == count)
    return gate, calls


@pytest.mark.parametrize(("concurrency", "size"), [("io", 20), ("cpu", 5), (2, 2)])
async def test_a_full_capability_pushes_back_and_others_are_served(rig, concurrency, size):
    await rig.read("slow", concurrency=concurrency)
    await rig.read("fast")
    gate, calls = await stuck_calls(rig, "slow", size)

    refused = await rig.reach("slow")

    assert (refused.code, refused.retryable, refused.retry_after_ms) == ("BACKPRESSURE", True, 100)
    assert await rig.times_hit("bulkhead") == 1
    assert (await rig.reach("fast")).ok
    gate.open()
    assert codes(await calls) == ["OK"] * size
    assert (await rig.reach("slow")).ok


async def test_a_caller_that_hangs_up_frees_its_place(rig):
    await rig.read("slow", concurrency=1, timeout_ms=600_000)
    _, calls = await stuck_calls(rig, "slow", 1)

    calls.cancel()
    await asyncio.gather(calls, return_exceptions=True)
    await eventually(rig.is_idle)

    assert (await rig.reach("slow")).ok


@pytest.mark.parametrize(("cap", "value"), [("_MOST_IN_FLIGHT", 3), ("_MOST_BYTES_IN_FLIGHT", 6)])
async def test_a_full_dispatcher_sheds_calls_to_anything(rig, monkeypatch, cap, value):
    monkeypatch.setattr(protection, cap, value)
    await rig.read("slow")
    await rig.write("change")
    gate, calls = await stuck_calls(rig, "slow", 3)

    new, maybe_resent = await rig.reach("change"), await rig.reach("change", envelope_id="e")

    assert (new.code, new.effect, new.retryable) == ("BACKPRESSURE", "NONE", True)
    assert (maybe_resent.code, maybe_resent.effect) == ("BACKPRESSURE", "UNKNOWN")
    assert await rig.times_hit("dispatcher") == 2
    gate.open()
    await calls
    assert (await rig.reach("change")).ok


async def test_a_capabilitys_rate_limit_counts_valid_calls_only(rig, backend):
    await rig.read("look", rate_limit="5/hour", input_schema={"n": "integer"})

    await rig.reach("look", {"n": "wrong"})
    results = [await rig.reach("look") for _ in range(7)]

    assert codes(results) == ["OK"] * 5 + ["RATE_LIMITED"] * 2
    assert results[-1].retryable
    assert results[-1].retry_after_ms == pytest.approx(3_600_000, rel=0.02)
    assert (len(backend.seen), await rig.times_hit("capability_rate")) == (5, 2)


async def test_an_agents_rate_limit_spans_capabilities_and_spares_other_agents(rig):
    bot = await rig.session("bot", roles=["support"], rate_limit="4/hour")
    for name in "ab":
        await rig.read(name, roles=["support"])

    results = [await bot.reach(name) for name in "ababab"]

    assert Counter(codes(results)) == {"OK": 4, "RATE_LIMITED": 2}
    assert await rig.times_hit("agent_rate") == 2
    assert (await rig.reach("a")).ok
