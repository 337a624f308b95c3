import pytest

from agent_reach import ReachError
from agent_reach.v1.registry_pb2 import ListFeedbackRequest, WithdrawFeedbackRequest
from agent_reach_registry import feedback
from tests.support.rig import running_rig


@pytest.fixture
async def rig(tmp_path, backend):
    async with running_rig(tmp_path, backend) as rig:
        await rig.read("order.query", owner="orders", roles=["support"])
        await rig.read("stock.level", owner="warehouse", roles=["support"])
        yield rig


async def listed(session, **filters):
    request = ListFeedbackRequest(**filters)
    found = await session.collect(session.services.registry, "ListFeedback", request, "feedback")
    return sorted((each.capability, each.text) for each in found)


async def test_only_an_owner_or_an_admin_gives_sees_and_withdraws_feedback(rig):
    orders, bot = await rig.session("orders"), await rig.session("bot", roles=["support"])
    given = await orders.feedback("where is my parcel", "order.query")
    await rig.admin.feedback("any left", "stock.level")
    withdrawal = WithdrawFeedbackRequest(id=given)

    for attempt in (
        bot.feedback("any left", "order.query"),
        orders.feedback("where is my parcel", "stock.level"),
        bot.registry(lambda stub: stub.WithdrawFeedback, withdrawal),
    ):
        with pytest.raises(ReachError, match="DENIED"):
            await attempt
    assert await listed(bot) == []
    assert await listed(orders) == [("order.query", "where is my parcel")]
    await orders.registry(lambda stub: stub.WithdrawFeedback, withdrawal)
    assert await listed(rig.admin) == [("stock.level", "any left")]


async def test_a_correction_replaces_only_what_its_giver_could_withdraw(rig):
    await rig.admin.feedback("Is it there", "stock.level")
    await (await rig.session("orders")).feedback("is it there", "order.query")
    assert len(await listed(rig.admin)) == 2

    await rig.read("parcel.track")
    ids = {
        await rig.admin.feedback(text, "parcel.track") for text in ("is it there", " IS  it there")
    }

    assert (await listed(rig.admin), len(ids)) == ([("parcel.track", "is it there")], 1)


async def test_a_capability_keeps_its_latest_feedback_until_it_is_deleted(rig, monkeypatch):
    monkeypatch.setattr(feedback, "_MOST_FOR_A_CAPABILITY", 2)
    for text in ("first", "second", "third"):
        await rig.admin.feedback(text, "order.query")
    await rig.admin.feedback("any left", "stock.level")

    assert [text for _, text in await listed(rig.admin, capability="order.query")] == [
        "second",
        "third",
    ]
    await rig.delete("order.query")
    assert await listed(rig.admin) == [("stock.level", "any left")]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (" ", "order.query", "BAD_REQUEST"),
        ("x" * 2001, "order.query", "2,000"),
        ("hi", "nope", "NOT_FOUND"),
    ],
    ids=["blank", "long", "unknown"],
)
async def test_bad_feedback_is_refused_with_its_cause(rig, text, name, cause):
    with pytest.raises(ReachError, match=cause):
        await rig.admin.feedback(text, name)
