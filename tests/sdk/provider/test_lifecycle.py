import asyncio
import signal
import sys

import pytest

from agent_reach import ReachError, capability
from tests.support.servers import Process
from tests.support.waiting import eventually, free_port
from tests.support.workflows import Desk

AGENT = """
import pathlib, signal, time
from agent_reach import ReachAgent, capability

@capability
def slow() -> str:
    print("begun", flush=True)
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    return "done"

on_ctrl_c = signal.getsignal(signal.SIGINT)
ReachAgent("worker", slow, on_shutdown=lambda: print("shut down")).serve()
assert signal.getsignal(signal.SIGINT) is on_ctrl_c
"""


@capability(read_only=True)
def ping() -> str:
    return "pong"


async def is_served(mesh, name):
    listed = (await mesh.cli("get", "instances", "--json")).json
    return any(name in instance["serves"] for instance in listed)


async def test_an_agent_is_announced_only_after_its_hooks(mesh, client):
    seen = []

    async def hook():
        seen.append((await client.reach("ping")).code)

    await mesh.serve(ping, on_startup=hook, self_test=hook)

    assert seen == ["NOT_FOUND", "NOT_FOUND"]
    assert (await client.reach("ping")).data == "pong"


async def test_an_agent_that_fails_a_check_is_never_announced(mesh, client):
    shut_down = []

    with pytest.raises(ZeroDivisionError):
        await mesh.serve(ping, on_startup=lambda: 1 / 0)
    with pytest.raises(ReachError, match="self-test"):
        await mesh.serve(ping, self_test=lambda: False, on_shutdown=lambda: shut_down.append(1))
    with pytest.raises(ReachError, match="own address"):
        await mesh.enter_async_context(
            mesh.agent(ping).serving(advertise=f"127.0.0.1:{free_port()}")
        )

    assert shut_down == [1]
    assert (await client.reach("ping")).code == "NOT_FOUND"


async def test_a_process_drains_on_sigterm_and_exits_0(mesh, client, tmp_path):
    command = [sys.executable, "-c", AGENT]
    async with Process(command, tmp_path, env=mesh.environment, cwd=tmp_path) as agent:
        await eventually(lambda: is_served(mesh, "slow"))
        call = asyncio.create_task(client.reach("slow"))
        await eventually(lambda: "begun" in agent.log)

        async def has_left():
            return not await is_served(mesh, "slow")

        stopping = asyncio.create_task(agent.stop(signal.SIGTERM))
        await eventually(has_left)
        (tmp_path / "go").touch()

        assert (await call).data == "done"
        assert (await stopping, agent.log) == (0, "begun\nshut down\n")


async def test_serve_on_a_thread_returns_after_stop(mesh, client):
    agent = mesh.agent(ping)
    serving = asyncio.create_task(asyncio.to_thread(agent.serve))

    async def answers():
        return (await client.reach("ping")).ok

    try:
        await eventually(answers)
    finally:
        agent.stop()
    await asyncio.wait_for(serving, 30)

    assert (await client.reach("ping")).code == "UNAVAILABLE"


async def test_serve_inside_a_running_loop_says_what_to_use(mesh):
    with pytest.raises(RuntimeError, match=r"async with agent\.serving"):
        mesh.agent(ping).serve()


async def test_two_instances_share_the_load(mesh, client):
    desks = [Desk(), Desk()]
    for desk in desks:
        await mesh.serve(desk.look)

    for _ in range(100):
        assert (await client.reach("look")).ok

    assert min(len(desk.calls) for desk in desks) > 25
