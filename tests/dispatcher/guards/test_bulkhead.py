import asyncio
import math
from time import monotonic

from agent_reach.alarms import Alarms
from agent_reach_dispatcher.guards.bulkhead import Bulkhead
from tests.support.waiting import eventually


async def full_bulkhead_with_queue(length):
    bulkhead = Bulkhead(1)
    assert bulkhead.enter()
    queue = [asyncio.create_task(bulkhead.wait(monotonic() + 2)) for _ in range(length)]
    await asyncio.sleep(0)
    return bulkhead, queue


async def test_places_go_to_the_first_in_the_queue_and_not_to_a_newcomer():
    bulkhead, (first, second) = await full_bulkhead_with_queue(2)

    bulkhead.leave()

    assert not bulkhead.enter()
    assert await first
    assert not second.done()
    second.cancel()


async def test_a_caller_that_hangs_up_as_it_is_let_in_passes_its_place_on():
    bulkhead, (first, second) = await full_bulkhead_with_queue(2)

    bulkhead.leave()
    first.cancel()

    assert await second


async def test_a_larger_size_lets_the_queue_in_at_once():
    bulkhead, queue = await full_bulkhead_with_queue(2)

    bulkhead.resize(3)

    assert await asyncio.gather(*queue) == [True, True]
    assert not bulkhead.enter()


async def test_a_full_queue_turns_callers_away_without_a_wait():
    bulkhead, queue = await full_bulkhead_with_queue(1000)

    assert not await bulkhead.wait(math.inf)
    assert not any(waiting.done() for waiting in queue)
    for waiting in queue:
        waiting.cancel()


async def test_alarms_ring_in_their_time_unless_they_are_cleared():
    rung = []
    alarms = Alarms(rung.append)
    for key, delay_s in (("never", math.inf), ("late", 0.05), ("cleared", 0.01), ("soon", 0)):
        alarms.set(key, monotonic() + delay_s)

    assert alarms.clear("cleared")
    await eventually(lambda: "late" in rung)
    assert sorted(rung) == ["late", "soon"]
    assert not alarms.clear("late")
