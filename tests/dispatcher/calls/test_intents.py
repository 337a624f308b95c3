from tests.support.rig import http

PARCEL = {"description": "Track a parcel.", "examples": ["where is my parcel?"]}
REFUND = {"description": "Refund the payment for an order.", "examples": ["refund this order"]}


async def test_an_intent_runs_the_right_capability_or_none(mesh, client, backend):
    await mesh.apply(
        [
            http("parcel.track", f"{backend.url}/parcel", **PARCEL),
            http("order.refund", f"{backend.url}/refund", "POST", **REFUND),
        ]
    )
    stranger = await mesh.session("stranger")

    guessed_write = await client.reach(intent="refund this order")
    assert guessed_write.code == "AMBIGUOUS"
    assert guessed_write.data["candidates"][0]["name"] == "order.refund"
    assert (await client.reach(intent="tell me a joke", allow_writes=True)).code == "NO_ROUTE"
    hidden = await stranger.reach(intent="where is my parcel?")
    assert (hidden.code, hidden.data) == ("NO_ROUTE", {"candidates": []})
    assert (await client.reach(intent="  ")).code == "BAD_REQUEST"
    assert "32 KiB" in (await client.reach(intent="parcel " * 10_000)).error
    assert backend.seen == []

    assert (await client.reach(intent="where is my parcel?")).capability == "parcel.track"
    assert (await client.reach(intent="refund this order", allow_writes=True)).effect == "APPLIED"
    assert [seen.target for seen in backend.seen] == ["/parcel", "/refund"]


async def test_a_request_that_fits_two_capabilities_runs_neither(mesh, client, backend):
    await mesh.apply([http(f"parcel.track_{n}", backend.url, **PARCEL) for n in (1, 2)])

    result = await client.reach(intent="where is my parcel?")

    assert result.code == "AMBIGUOUS"
    assert "parcel.track_1" in result.error
    assert "parcel.track_2" in result.error
    assert backend.seen == []


async def test_without_a_router_an_intent_is_unavailable_and_a_name_works(rig):
    await rig.read("parcel.track", **PARCEL)

    result = await rig.reach(intent="where is my parcel?")

    assert (result.code, result.retryable) == ("UNAVAILABLE", True)
    assert (await rig.reach("parcel.track")).ok
