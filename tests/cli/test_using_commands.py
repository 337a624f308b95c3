import json

import pytest

from tests.support.workflows import Desk, define, node


@pytest.fixture
async def desk(mesh):
    desk = Desk()
    await mesh.serve(desk.look, desk.change)
    return desk


async def test_call_prints_only_the_reply_on_stdout(mesh, desk):
    value = {"n": 2**63 - 1, "text": "你好"}

    called = await mesh.cli("call", "look", "-d", "-", stdin=json.dumps({"value": value}).encode())
    refused = await mesh.cli("call", "change", "--data", '{"tag": "refused"}')

    assert (called.exit_code, called.json) == (0, value)
    assert refused == (1, "", "FAILED: not today\n")


async def test_route_ranks_capabilities(mesh):
    await mesh.apply([{"capability": "track", "description": "Look up where a parcel is."}])

    table = await mesh.cli("route", "where", "is", "my", "parcel")
    found = await mesh.cli("route", "where is my parcel", "--json")

    assert table.out.splitlines()[2].startswith("track")
    assert found.json["candidates"][0]["name"] == "track"


async def test_run_exits_0_only_for_a_run_that_succeeds(mesh, desk):
    await define(mesh, node("a", value="$context.n"), name="good")
    await define(mesh, node("refused"), name="bad")

    good = await mesh.cli("run", "good", "--data", '{"n": 4}', "--run-id", "r-1", "--json")
    bad = await mesh.cli("run", "bad")

    assert (good.exit_code, good.json["output"]) == (0, {"a": 4})
    assert (bad.exit_code, "not today" in bad.err) == (1, True)
    assert "Run r-1 of good: SUCCEEDED" in (await mesh.cli("run", "show", "r-1")).out
    listed = await mesh.cli("run", "list", "--json")
    assert [each["workflow"] for each in listed.json] == ["bad", "good"]


async def test_a_run_that_is_not_waited_for_says_how_to_see_it(mesh, desk):
    await define(mesh, node("held", "change"), name="slow")

    started = await mesh.cli("run", "slow", "--wait", "0", "--run-id", "r-2")
    desk.gates["held"].set()

    assert (started.exit_code, "agent-reach run show r-2" in started.err) == (0, True)
