import pytest

from agent_reach_router import service
from agent_reach_router.engine import Engine
from tests.router.catalogs import STOCK, WEATHER, names, router_in


@pytest.fixture
def engines(monkeypatch):
    made = []
    monkeypatch.setattr(service, "Engine", lambda *given: made.append(Engine(*given)) or made[-1])
    return made


async def test_feedback_helps_similar_requests_until_it_is_withdrawn(tmp_path, engines, encoded):
    async def after(feedback):
        engines[0].learn("stock.level", feedback)
        await engines[0].catch_up()
        found = await client.route("are the bins running dry?")
        return found.decision, names(found)[0]

    async with router_in(tmp_path) as mesh:
        await mesh.apply([WEATHER, STOCK])
        client = await mesh.client()
        await after(["anything on the shelf"])
        encoded.clear()

        assert await after(["anything on the shelf", "is bin 4 running dry"]) == (
            "MATCH",
            "stock.level",
        )
        assert encoded == ["is bin 4 running dry"]
        assert await after([]) != ("MATCH", "stock.level")


@pytest.mark.parametrize("is_damaged", [False, True])
async def test_a_restart_encodes_nothing_unless_the_cache_is_damaged(tmp_path, encoded, is_damaged):
    async with router_in(tmp_path) as mesh:
        await mesh.apply([WEATHER])
    if is_damaged:
        (tmp_path / "router-vectors.sqlite").write_bytes(b"not a database" * 100)
    encoded.clear()

    async with router_in(tmp_path) as mesh:
        found = await (await mesh.client()).route("weather forecast for Paris")

    assert (found.decision, len(encoded)) == ("MATCH", int(is_damaged))
