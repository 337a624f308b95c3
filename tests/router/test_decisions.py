import pytest

from agent_reach import ReachError
from tests.router.catalogs import STOCK, WEATHER, names, read


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("where is my order?", "order.lookup"),
        ("track my package", "order.lookup"),
        ("when will my delivery arrive?", "order.lookup"),
        ("我的包裹现在在哪里", "order.lookup"),
        ("please refund order A-17", "payment.refund"),
        ("give the customer their money back", "payment.refund"),
        ("帮我把这个订单退款", "payment.refund"),
        ("check inventory for this product", "stock.level"),
        ("这款杯子还有多少库存", "stock.level"),
        ("SKU-12 还有货吗", "stock.level"),
        ("notify the customer about the delay", "notice.send"),
        ("通知客户明天送达", "notice.send"),
        ("I'd like to purchase three mugs", "order.create"),
        ("put in an order for 20 boxes", "order.create"),
        ("I want a refund", "payment.refund"),
        ("我想购买两个杯子", "order.create"),
        ("don't refund it, just show me the order", "order.lookup"),
    ],
)
async def test_a_paraphrase_matches_the_capability_that_it_means(desk, text, meant):
    found = await desk.route(text)

    assert (found.decision, found.candidates[0].name) == ("MATCH", meant)


@pytest.mark.parametrize(
    "text",
    [
        "has my refund arrived?",
        "what is the refund policy?",
        "don't refund it, just show me the order",
        "did you send the customer a notice?",
        "退款到账了吗",
        "不要退款",
        "cancel my order",
        "refund history",
        "can I get the refund details",
        "退款记录",
        "这个订单能退款吗",
    ],
)
async def test_a_request_that_asks_for_no_such_write_never_matches_one(desk, text):
    found = await desk.route(text)

    assert found.decision != "MATCH" or found.candidates[0].read_only


@pytest.mark.parametrize("text", ["tell me a joke", "book a flight to Rome", "今天天气怎么样"])
async def test_a_request_on_another_subject_has_no_route_but_has_candidates(desk, text):
    found = await desk.route(text)

    confidences = [candidate.confidence for candidate in found.candidates]
    assert found.decision == "NO_ROUTE"
    assert len(confidences) == 5
    assert confidences == sorted(confidences, reverse=True)


async def test_being_the_only_capability_is_no_evidence(mesh, client):
    await mesh.apply([STOCK])

    assert (await client.route("tell me a joke")).decision == "NO_ROUTE"
    assert (await client.route("how many mugs are in stock?")).decision == "MATCH"


async def test_a_shared_word_of_time_is_no_shared_subject(mesh, client):
    await mesh.apply([read("stock.live", "Units in stock right now.")])

    assert (await client.route("今天天气怎么样")).decision != "MATCH"


async def test_speaking_of_a_change_is_not_asking_for_it(mesh, client):
    await mesh.apply([{"capability": "refund", "description": "Refund an order."}])

    for text in ("refunded orders", "peer at the refund", "昨天的退款"):
        assert (await client.route(text)).decision != "MATCH", text
    assert (await client.route("refund the order")).decision == "MATCH"


async def test_an_empty_catalog_has_no_route(client):
    found = await client.route("where is my order?")

    assert (found.decision, found.candidates) == ("NO_ROUTE", [])


async def test_twins_are_ambiguous_even_when_one_candidate_is_asked_for(mesh, client):
    await mesh.apply([WEATHER, WEATHER | {"capability": "weather_forecast"}])

    found = await client.route("weather forecast for Paris", top_k=1)

    assert (found.decision, len(found.candidates)) == ("AMBIGUOUS", 1)


async def test_a_chinese_request_finds_a_chinese_description(mesh, client):
    await mesh.apply([read("a", "删除用户账号"), read("b", "查询订单列表")])

    found = await client.route("请帮我查询订单")

    assert (found.decision, names(found)) == ("MATCH", ["b", "a"])


@pytest.mark.parametrize(
    ("text", "cause"), [("", "blank"), (" \n\u3000", "blank"), ("word " * 10_000, "32 KiB")]
)
async def test_a_blank_or_oversized_request_is_refused_with_the_cause(desk, text, cause):
    with pytest.raises(ReachError, match=cause) as refusal:
        await desk.route(text)

    assert refusal.value.code == "BAD_REQUEST"


@pytest.mark.parametrize("text", ["a " * 16_384, "订单" * 5_000, "x" * 32_768, "?", "\0", "🙂"])
async def test_any_text_within_the_limit_is_answered(desk, text):
    found = await desk.route(text, timeout_s=5)

    assert 0 <= sum(candidate.confidence for candidate in found.candidates) <= 1


@pytest.mark.parametrize("text", ["change my delivery address", "delete my order", "修改订单"])
async def test_a_change_that_nothing_makes_is_no_match_on_a_read_of_the_same_thing(desk, text):
    assert (await desk.route(text)).decision != "MATCH"


STOCK_QUERIES = [
    read(f"stock.{name}", description, display_name="stock query")
    for name, description in {
        "live": "Query the real-time stock of a product in the warehouse.",
        "safety": "Query the safety stock level of a product, below which it is reordered.",
        "history": "Query the history of a product's stock over a period.",
    }.items()
]


async def test_namesakes_are_told_apart_only_when_the_request_says_which(mesh, client):
    await mesh.apply([*STOCK_QUERIES, WEATHER])
    meant = {
        "what is the current stock of SKU-7?": "stock.live",
        "查一下实时库存": "stock.live",
        "show the safety stock for SKU-7": "stock.safety",
        "what is the minimum stock we must keep?": "stock.safety",
        "安全库存是多少": "stock.safety",
        "how did the stock change last month?": "stock.history",
        "看看历史库存": "stock.history",
    }
    vague = ["stock query", "check the stock", "check the stock of SKU-7", "查库存", "库存查询"]

    found = {text: await client.route(text) for text in [*meant, *vague]}

    matches = {text: names(each)[0] for text, each in found.items() if each.decision == "MATCH"}
    assert matches == meant
    assert {found[text].decision for text in vague} == {"AMBIGUOUS"}


async def test_a_crowd_of_equal_fits_is_ambiguous_rather_than_no_route(mesh, client):
    await mesh.apply([WEATHER | {"capability": f"weather.forecast{n}"} for n in range(40)])

    assert (await client.route("weather forecast for Paris")).decision == "AMBIGUOUS"
