import asyncio
import threading

import pytest

from tests.router.catalogs import STOCK, WEATHER, names, read
from tests.support.waiting import eventually


class Encodings:
    """What the real encoder is given to index. Clearing `allowed` holds it up."""

    def __init__(self, encode):
        self.texts = []
        self.allowed = threading.Event()
        self.allowed.set()
        self._encode = encode

    def __call__(self, texts):
        self.texts += texts
        self.allowed.wait()
        return self._encode(texts)


@pytest.fixture
def encodings(mesh, encoders, monkeypatch):
    encodings = Encodings(encoders.main.documents)
    monkeypatch.setattr(encoders.main, "documents", encodings)
    yield encodings
    encodings.allowed.set()


async def test_the_next_route_knows_of_a_rewording_and_a_deletion(mesh, client):
    await mesh.apply([read("tool", "Translate a text into French."), STOCK])
    assert (await client.route("weather forecast for Paris")).decision == "NO_ROUTE"

    await mesh.apply([WEATHER | {"capability": "tool"}])
    found = await client.route("weather forecast for Paris")
    assert (found.decision, found.candidates[0].name) == ("MATCH", "tool")

    await mesh.delete("tool")
    assert names(await client.route("weather forecast for Paris")) == ["stock.level"]


async def test_two_versions_in_a_rollout_are_one_candidate_and_a_write_if_either_is(mesh, client):
    await mesh.apply([WEATHER | {"version": "1"}])
    await mesh.apply([WEATHER | {"version": "2", "read_only": False}])
    await mesh.rollout("weather.forecast", {"1": 90, "2": 10})

    found = await client.route("weather forecast for a city")

    assert (found.decision, names(found)) == ("MATCH", ["weather.forecast"])
    assert not found.candidates[0].read_only


async def test_only_a_capability_whose_words_changed_is_encoded_again(mesh, encodings):
    await mesh.apply([WEATHER, STOCK])
    encodings.texts.clear()

    await mesh.apply([WEATHER | {"timeout_ms": 900}, STOCK | {"description": "Count the units."}])

    assert encodings.texts == ["stock level: Count the units."]


async def test_slow_indexing_holds_up_apply_but_no_route_deletion_or_revocation(
    mesh, client, encodings
):
    await mesh.apply([WEATHER, STOCK | {"roles": ["clerk"]}])
    clerk = await mesh.client(await mesh.key("bot", roles=["clerk"]))
    encodings.texts.clear()
    encodings.allowed.clear()
    adding = asyncio.create_task(mesh.apply([read("translate", "Translate a text.")]))
    await eventually(lambda: encodings.texts)

    deleting = asyncio.create_task(mesh.delete("weather.forecast"))
    revoking = asyncio.create_task(mesh.apply([{"agent": "bot", "roles": ["guest"]}]))

    async def both_hold():
        found = names(await client.route("weather")), names(await clerk.route("stock"))
        return found == (["stock.level"], [])

    await eventually(both_hold)
    assert not adding.done()
    encodings.allowed.set()
    await asyncio.gather(adding, deleting, revoking)
    assert names(await client.route("translate this"))[0] == "translate"
