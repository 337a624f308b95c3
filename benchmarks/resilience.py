"""A slow neighbour, a primary that keeps going down, and far too many calls."""

import asyncio
import statistics
import time
from collections import Counter

import msgspec

from agent_reach.transport.channels import bearer, open_channel
from agent_reach.v1.dispatcher_pb2_grpc import DispatcherServiceStub
from agent_reach.v1.envelope_pb2 import CallBatch
from agent_reach.v1.result_pb2 import CODE_BACKPRESSURE, CODE_OK
from benchmarks.measuring import latencies_ms, rate_of
from benchmarks.stage import PAYLOAD, calling, capability, resident_mib
from tests.support.waiting import eventually

STUCK = 500
DOWN_SHARE, CYCLE_S, CYCLES = 0.16, 4, 4
FLOOD_S = 12


async def p99_ms(call):
    times = (await latencies_ms({"": call}, 1500))[""]
    return statistics.quantiles(times, n=100)[98]


async def slow_neighbour(stage, report):
    stuck_url = f"{stage.backend}/wait/60000"
    _, dispatcher, client = await stage.mesh(
        [
            capability("order.query", f"{stage.backend}/orders"),
            capability("order.stuck", stuck_url, concurrency=STUCK, timeout_ms=90_000),
        ]
    )
    fast, alone, beside = calling(client, "order.query"), [], []

    async def have_in_flight(count):
        await eventually(lambda: dispatcher.metric("agent_reach_calls_in_flight") == count)

    for _ in range(5):
        await have_in_flight(0)
        alone.append(await p99_ms(fast))
        stuck = [asyncio.create_task(client.reach("order.stuck", PAYLOAD)) for _ in range(STUCK)]
        await have_in_flight(STUCK)
        beside.append(await p99_ms(fast))
        assert all(call.cancel() for call in stuck)
    alone, beside = statistics.median(alone), statistics.median(beside)
    report.section(f"A fast capability beside {STUCK} calls stuck on a slow one")
    report.figure("p99 alone", alone, "ms")
    report.figure("p99 beside them", beside, "ms")
    report.target("p99 beside them / alone", beside / alone, "x", at_most=2)


async def failing_primary(stage, report):
    primary = await stage.peer("backend")
    url = f"http://{primary.address}/orders"
    # Otherwise the first outage would leave the rest of the run to the fallback.
    breaker = {"open_s": 1, "window_s": 1}
    _, _, client = await stage.mesh(
        [
            capability("order.query", url, fallbacks=["order.replica"], circuit_breaker=breaker),
            capability("order.replica", f"{stage.backend}/orders"),
        ]
    )
    served = Counter()

    async def read():
        result = await client.reach("order.query", PAYLOAD)
        served[result.capability if result.ok else "failed"] += 1

    async def keep_failing():
        down_s = 0
        for _ in range(CYCLES):
            await asyncio.sleep(CYCLE_S * (1 - DOWN_SHARE))
            killed = time.perf_counter()
            await primary.stop()
            await asyncio.sleep(CYCLE_S * DOWN_SHARE)
            await primary.start()
            down_s += time.perf_counter() - killed
        return down_s

    # Calls come at a steady rate, so that slow ones do not thin out the calls made in an outage.
    started, outages, reads = time.perf_counter(), asyncio.create_task(keep_failing()), []
    while not outages.done():
        reads.append(asyncio.create_task(read()))
        await asyncio.sleep(0.005)
    down_share = outages.result() / (time.perf_counter() - started)
    await asyncio.gather(*reads)
    report.section(f"{len(reads):,} reads while the primary is killed {CYCLES} times")
    report.figure("time that it was down", 100 * down_share, "%")
    report.figure("served by the fallback", 100 * served["order.replica"] / len(reads), "%")
    report.target(
        "reads that succeeded", 100 - 100 * served["failed"] / len(reads), "%", at_least=99.5
    )


async def overload(stage, report):
    mesh, dispatcher, client = await stage.mesh(
        [capability("order.query", f"{stage.backend}/orders")]
    )
    capacity = await rate_of(calling(client, "order.query"), 32, 3)
    envelope = {"target_capability": "order.query", "payload": msgspec.json.encode(PAYLOAD)}
    batch = CallBatch(calls=[envelope] * 200)
    codes, memory_mib, offered = Counter(), [], 0

    async def count_results(stream):
        async for answers in stream:
            codes.update(result.code for result in answers.results)

    async with open_channel(dispatcher.url) as channel:
        stream = DispatcherServiceStub(channel).CallStream(metadata=bearer(mesh.token))
        counting, started = asyncio.create_task(count_results(stream)), time.perf_counter()
        while (elapsed_s := time.perf_counter() - started) < FLOOD_S:
            await asyncio.sleep(offered / (10 * capacity) - elapsed_s)
            await stream.write(batch)
            offered += len(batch.calls)
            if elapsed_s > len(memory_mib) / 2:
                memory_mib.append(resident_mib(dispatcher))
        counting.cancel()
    third = len(memory_mib) // 3
    middle, last = (
        statistics.median(memory_mib[third:-third]),
        statistics.median(memory_mib[-third:]),
    )
    report.section(f"Ten times its capacity offered for {FLOOD_S} s, with no wait for results")
    report.figure("capacity", capacity, "calls/s")
    report.figure("served", codes[CODE_OK] / FLOOD_S, "calls/s")
    report.target("refused with BACKPRESSURE", codes[CODE_BACKPRESSURE] / FLOOD_S, "/s", at_least=1)
    report.figure("held back by flow control", max(10 * capacity - offered / FLOOD_S, 0), "calls/s")
    report.figure("dispatcher's memory at the end", last, "MiB")
    report.target("its growth over the last third", 100 * (last / middle - 1), "%", at_most=3)


async def run(stage, report):
    for scenario in (slow_neighbour, failing_primary, overload):
        await scenario(stage, report)
