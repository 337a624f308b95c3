import pytest

from agent_reach.v1.registry_pb2 import SetDisabledRequest

CATALOG = """
    capability: weather.forecast
    description: Get the weather forecast for a city.
    layer: world
    read_only: true
    ---
    capability: stock.level
    description: How many units of a product are in stock.
    layer: shop
    read_only: true
"""
SLANG = "is the cupboard bare for widgets"


@pytest.fixture(autouse=True)
async def catalog(mesh):
    await mesh.apply(CATALOG)


async def test_feedback_raises_similar_requests_until_it_is_withdrawn(mesh, client):
    async def confidence():
        found = await client.route("is the cupboard bare for gadgets")
        return next(each.confidence for each in found.candidates if each.name == "stock.level")

    before = await confidence()
    given = await mesh.cli("feedback", SLANG, "-c", "stock.level", "--json")
    taught = await confidence()
    listed = await mesh.cli("feedback", "list")
    await mesh.cli("feedback", "withdraw", given.json["id"])

    assert SLANG in listed.out
    assert taught > before + 0.1
    assert await confidence() == pytest.approx(before, abs=0.02)


async def test_a_disabled_capability_is_no_candidate(mesh, client):
    for disabled, expected in ((True, []), (False, ["stock.level"])):
        switch = SetDisabledRequest(name={"name": "stock.level"}, disabled=disabled)
        await mesh.rpc("SetDisabled", switch)
        found = await client.route("how many units are in stock")
        assert [each.name for each in found.candidates if each.layer == "shop"] == expected


async def test_explain_shows_signals_that_add_up_to_the_order(mesh):
    request = ("route", "check the weather in Paris", "--explain")
    table, data = await mesh.cli(*request), (await mesh.cli(*request, "--json")).json
    scores = [sum(s["value"] * s["weight"] for s in each["signals"]) for each in data["candidates"]]

    assert scores[0] > scores[1]
    assert data["explanation"]["action"] == "look"
    assert f"{scores[0]:+.2f}" in table.out.splitlines()[-1]


async def test_eval_lists_confusions_by_layer_and_can_fail_a_build(mesh, tmp_path):
    (requests := tmp_path / "requests.csv").write_text(
        "text,expected\nweather forecast for Paris,weather.forecast\n"
        "weather forecast for Rome,stock.level\ntell me a joke,\n"
    )

    passing = await mesh.cli("eval", requests, "--min-top-1", "0.5", "--json")
    failing = await mesh.cli("eval", requests, "--min-top-1", "0.6")

    assert (passing.exit_code, passing.json["top_1"], passing.json["requests"]) == (0, 0.5, 3)
    assert [(c["expected"], c["got"]) for c in passing.json["layer_confusions"]] == [
        ("shop", "world")
    ]
    assert (failing.exit_code, "top_1 is 50.0%" in failing.err) == (1, True)
    assert "weather forecast for Rome" in failing.out


async def test_eval_refuses_a_label_that_names_nothing(mesh, tmp_path):
    (requests := tmp_path / "requests.csv").write_text("text,expected\nany left,stock.levle\n")

    ran = await mesh.cli("eval", requests)

    assert (ran.exit_code, "requests.csv:2" in ran.err, "'stock.level'" in ran.err) == (
        1,
        True,
        True,
    )


async def test_lint_compares_with_the_catalog_only_when_asked(mesh, tmp_path):
    (manifest := tmp_path / "new.yaml").write_text(
        "capability: stock.count\nread_only: true\n"
        "description: How many units of a product there are in stock.\n"
    )

    alone, asked = [await mesh.cli("lint", manifest, "--json", *more) for more in ([], ["--mesh"])]

    assert alone.json["warnings"] == []
    assert "hard to tell from stock.level" in asked.json["warnings"][0]
