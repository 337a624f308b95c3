import asyncio

from agent_reach import Refusal, capability
from tests.support.rig import NO_RETRY, Gate, codes
from tests.support.waiting import eventually


async def trip(rig, name="look"):
    rig.backend.answer_next(*[500] * 5)
    assert codes([await rig.reach(name) for _ in range(5)]) == ["SERVER_ERROR"] * 5
    rig.backend.seen.clear()


async def test_an_open_breaker_sends_nothing_and_says_how_long_to_wait(rig, backend):
    await rig.read("look", retry=NO_RETRY)
    await trip(rig)
    await rig.read("other")  # a change of the catalog closes no breaker

    for result in (await rig.reach("look"), await rig.unary(target_capability="look")):
        assert (result.code, result.effect, result.retryable) == ("CIRCUIT_OPEN", "NONE", True)
        assert 10_000 < result.retry_after_ms <= 30_000
    assert backend.seen == []
    assert await rig.times_hit("breaker") == 2
    assert (await rig.reach("other")).ok


async def test_one_of_fifty_callers_probes_and_then_the_load_ramps_up(rig, backend):
    async def let_through_of_fifty():
        backend.seen.clear()
        backend.always = gate = Gate()
        calls = [asyncio.create_task(rig.reach("look")) for _ in range(50)]
        await eventually(lambda: len(backend.seen) + sum(call.done() for call in calls) == 50)
        gate.open()
        assert codes(await asyncio.gather(*calls)).count("OK") == len(backend.seen)
        return len(backend.seen)

    await rig.read("look", retry=NO_RETRY, concurrency=50, circuit_breaker={"open_s": 0.1})
    await trip(rig)
    await asyncio.sleep(0.11)  # a call that looked for the end of the wait would be the probe

    assert [await let_through_of_fifty() for _ in range(6)] == [1, 2, 4, 8, 16, 50]


async def test_callers_mistakes_and_impatience_never_open_it(rig, backend):
    @capability(read_only=True)
    async def picky() -> None:
        raise Refusal("No.")

    await rig.serve(picky)
    await rig.read("look")
    backend.answer_next(*[400] * 20)

    mistakes = [await rig.reach(name) for name in ("look", "picky") for _ in range(20)]
    backend.always = Gate()
    hasty = [await rig.reach("look", timeout_s=0.02) for _ in range(25)]
    backend.always = None

    assert codes(mistakes) == ["BAD_REQUEST"] * 20 + ["FAILED"] * 20
    assert not any(result.retryable for result in mistakes)
    assert set(codes(hasty)) == {"TIMEOUT"}
    assert (await rig.reach("look")).ok


async def test_a_bad_revisions_breaker_does_not_shut_out_the_good_one(rig):
    await rig.read("look", version="1", retry=NO_RETRY)
    await rig.read("look", version="2", retry=NO_RETRY)
    await trip(rig)

    await rig.rollback("look")

    assert (await rig.reach("look")).ok
