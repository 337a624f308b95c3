"""Orchestrators as separate processes, stopped in the middle of a run."""

import asyncio
import signal

import pytest

from tests.support.cluster import Cluster
from tests.support.waiting import eventually
from tests.support.workflows import Desk, define, node, states


@pytest.fixture
async def cluster(tmp_path):
    async with Cluster(tmp_path) as cluster:
        yield cluster


async def start_mesh(cluster):
    *_, orchestrator = await cluster.start("registry", "dispatcher", "orchestrator")
    mesh, desk = await cluster.mesh(), Desk()
    await mesh.serve(desk.look, desk.change, drain_s=1)
    return mesh, desk, orchestrator


def chain(prefix, middle):
    first = node(f"{prefix}_first", "change", value=7)
    held = node(f"held_{prefix}", middle, value=f"${prefix}_first")
    return first, held, node(f"{prefix}_last", "change", value=f"$held_{prefix}")


async def test_sigterm_finishes_the_step_in_flight_and_a_restart_does_the_rest(cluster, settings):
    if settings.database_url:
        cluster.settings["database_url"] = settings.database_url
    mesh, desk, orchestrator = await start_mesh(cluster)
    started = await mesh.admin.start_run(await define(mesh, *chain("w", "change")))
    await eventually(lambda: "held_w" in desk.calls)

    async def is_draining():
        return not await orchestrator.is_ready()

    stopping = asyncio.create_task(orchestrator.stop(signal.SIGTERM))
    await eventually(is_draining)
    desk.gates["held_w"].set()
    assert await stopping == 0
    assert desk.calls == ["w_first", "held_w"]
    await orchestrator.start()
    ended = await mesh.admin.wait_run(started.id)

    assert (ended.state, ended.output["w_last"]) == ("SUCCEEDED", 7)
    assert desk.calls == ["w_first", "held_w", "w_last"]


async def test_after_kill_9_others_take_over_and_send_no_write_twice(cluster, postgres):
    cluster.settings["database_url"] = await postgres.new_database()
    mesh, desk, orchestrator = await start_mesh(cluster)
    names = [await define(mesh, *chain(*each)) for each in (("r", "look"), ("w", "change"))]
    runs = [await mesh.admin.start_run(name) for name in names]
    await eventually(lambda: {"held_r", "held_w"} <= set(desk.calls))

    await orchestrator.stop(signal.SIGKILL)
    for gate in desk.gates.values():
        gate.set()
    await cluster.start("orchestrator", "orchestrator")
    reading, writing = [await mesh.admin.wait_run(run.id, 60) for run in runs]

    assert (reading.state, reading.output["r_last"]) == ("SUCCEEDED", 7)
    assert (writing.state, states(writing)["held_w"]) == ("SUCCEEDED", "SUCCEEDED")
    writes = sorted(tag for tag in desk.calls if tag != "held_r")
    assert writes == ["held_w", "r_first", "r_last", "w_first", "w_last"]
