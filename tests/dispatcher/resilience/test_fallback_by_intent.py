from tests.support.rig import NO_RETRY, http
from tests.support.waiting import free_port

REQUEST = "what is the weather forecast for Paris"


async def test_a_read_by_intent_falls_back_only_to_one_that_would_match_by_itself(mesh, backend):
    down = f"http://127.0.0.1:{free_port()}/"
    forecast = "Get the weather forecast for a city."
    await mesh.apply(
        [
            http(
                "weather.forecast", down, description=forecast, examples=[REQUEST], retry=NO_RETRY
            ),
            http("stock.level", backend.url, description="How many units are in stock."),
        ]
    )
    alone = await mesh.admin.reach(intent=REQUEST)
    await mesh.apply([http("weather.backup", backend.url, description=forecast)])
    helped = await mesh.admin.reach(intent=REQUEST)

    assert (alone.code, alone.capability) == ("CONNECTION_FAILED", "weather.forecast")
    assert (helped.code, helped.capability) == ("OK", "weather.backup")
