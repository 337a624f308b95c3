import math

import grpc
import pytest

from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.router_pb2 import DECISION_MATCH, FindLookalikesRequest, RouteRequest
from tests.router.catalogs import STOCK, WEATHER, ask, names, read, router_in

BY_SKU = read("price.one", "Get a price.", input_schema={"sku_id": "string"}, layer="shop")
BY_ROUTE = read("price.two", "Get a price.", input_schema={"flight": "string"})


def odds(signals):
    return math.exp(sum(each.value * each.weight for each in signals))


async def test_the_signals_add_up_to_the_confidences(mesh):
    await mesh.apply([WEATHER, BY_SKU])

    found = await ask(mesh, "Route", RouteRequest(text="don't pay, show the price", explain=True))

    best, explanation = found.candidates[0], found.explanation
    total = sum(odds(each.signals) for each in found.candidates) + odds(explanation.none)
    assert best.confidence == pytest.approx(odds(best.signals) / total)
    assert (best.layer, explanation.action, explanation.declined) == ("shop", "look", ["pay"])
    assert "price.one" in explanation.reason


async def test_a_sku_in_the_text_or_the_payload_favours_the_capability_that_takes_one(mesh):
    await mesh.apply([BY_SKU, BY_ROUTE])

    for text, payload, meant in [
        ("get the price of SKU-204", b"", "price.one"),
        ("get the price", b'{"sku_id": "A"}', "price.one"),
        ("get the price", b'{"flight": "A"}', "price.two"),
    ]:
        found = await ask(mesh, "Route", RouteRequest(text=text, payload=payload))
        assert (found.decision, names(found)[0]) == (DECISION_MATCH, meant)


async def test_a_payload_that_is_not_json_is_refused(mesh):
    with pytest.raises(grpc.aio.AioRpcError, match="payload is not valid JSON"):
        await ask(mesh, "Route", RouteRequest(text="price", payload=b"{"))


async def test_a_cross_encoder_adds_its_signal_to_requests_that_it_can_read(tmp_path):
    async def signals(text):
        found = await ask(mesh, "Route", RouteRequest(text=text, explain=True))
        return [{s.name: s.value for s in each.signals} for each in found.candidates]

    async with router_in(tmp_path, cross_encoder="cross-encoder/ms-marco-MiniLM-L6-v2") as mesh:
        await mesh.apply([WEATHER, STOCK])
        english, chinese = (
            await signals("do I need an umbrella?"),
            await signals("这款杯子还剩多少库存"),
        )

    assert english[0]["cross_encoder"] > english[1]["cross_encoder"]
    assert "cross_encoder" not in chinese[0]


async def lookalikes(mesh, token=None, **fields):
    found = await ask(mesh, "FindLookalikes", FindLookalikesRequest(**fields), token)
    return [(pair.first, pair.second) for pair in found.pairs]


async def test_lookalikes_are_found_among_what_the_caller_may_call(mesh):
    twin = read("weather.outlook", "Get a city's weather forecast.", roles=["clerk"])
    await mesh.apply([WEATHER, STOCK, twin])
    clerk = await mesh.key("bot", roles=["clerk"])

    assert await lookalikes(mesh) == [("weather.forecast", "weather.outlook")]
    assert await lookalikes(mesh, clerk) == []


async def test_descriptors_are_compared_with_each_other_and_if_asked_with_the_catalog(mesh):
    await mesh.apply([WEATHER])
    given = [
        Capability(name="get_weather", description=WEATHER["description"]),
        Capability(name="user.create", description="Create a user account."),
        Capability(name="user.delete", description="Delete a user account."),
        Capability(name="a", description="Track a parcel.", examples=["where is it?"]),
        Capability(name="b", description="Find a shop.", examples=["where is it?"]),
    ]

    assert await lookalikes(mesh, capabilities=given) == [("a", "b")]
    assert await lookalikes(mesh, capabilities=given, against_catalog=True) == [
        ("a", "b"),
        ("get_weather", "weather.forecast"),
    ]
