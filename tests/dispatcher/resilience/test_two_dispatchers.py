"""Two dispatcher processes on one PostgreSQL."""

import asyncio
import signal
from time import monotonic

import pytest

from tests.support.cluster import Cluster
from tests.support.rig import codes, http
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def pair(tmp_path_factory, postgres):
    folder, database_url = tmp_path_factory.mktemp("pair"), await postgres.new_database()
    async with Cluster(folder, database_url=database_url) as cluster:
        _, *dispatchers = await cluster.start("registry", "dispatcher", "dispatcher")
        yield await cluster.mesh(), dispatchers


async def admitted_within(seconds, name, clients):
    async def keep_calling(client):
        count = 0
        while monotonic() < end:
            count += (await client.reach(name)).ok
            await asyncio.sleep(0.002)
        return count

    end = monotonic() + seconds
    return sum(await asyncio.gather(*map(keep_calling, clients)))


@pytest.mark.parametrize("limited", ["capability", "agent"])
@pytest.mark.parametrize("load", [(0, 1), (0, 0)], ids=["even", "lopsided"])
async def test_a_rate_limit_holds_for_the_whole_mesh(pair, backend, limited, load):
    mesh, dispatchers = pair
    name = f"{limited}-{sum(load)}"
    limits = {"capability": {}, "agent": {}} | {limited: {"rate_limit": "100/hour"}}
    token = await mesh.key(name, roles=["support"], **limits["agent"])
    await mesh.apply([http(name, backend.url, roles=["support"], **limits["capability"])])
    clients = [await mesh.client(token, dispatcher_url=dispatchers[each].url) for each in load]

    assert await admitted_within(2.5, name, clients) == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("load", [(0, 1), (1, 1)], ids=["even", "lopsided"])
async def test_a_rate_per_second_holds_under_steady_load(pair, backend, load):
    mesh, dispatchers = pair
    name = f"steady-{sum(load)}"
    await mesh.apply([http(name, backend.url, rate_limit="30/s")])
    clients = [await mesh.client(dispatcher_url=dispatchers[each].url) for each in load]

    await admitted_within(1.5, name, clients)  # while the shares move to the load

    assert await admitted_within(6, name, clients) == pytest.approx(180, rel=0.1)


async def test_a_dispatcher_drains_on_sigterm_and_no_call_fails(pair, backend):
    async def take_a_moment(request):
        await asyncio.sleep(0.05)

    async def keep_calling(name):
        while not stopped.is_set():
            results.append(await client.reach(name))

    async def more_calls(count):
        wanted = len(results) + count
        await eventually(lambda: len(results) > wanted)

    mesh, (leaving, _) = pair
    backend.always = take_a_moment
    await mesh.apply([http("look", backend.url), http("change", backend.url, "POST")])
    client, results, stopped = await mesh.client(), [], asyncio.Event()
    callers = asyncio.gather(*map(keep_calling, ["look", "change"] * 8))

    await more_calls(100)
    exit_code = await leaving.stop(signal.SIGTERM)
    await more_calls(100)
    stopped.set()
    await callers
    await leaving.start()

    assert exit_code == 0
    assert set(codes(results)) == {"OK"}
    assert len(backend.seen) == len(results)
