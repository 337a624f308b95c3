import time

import pytest

from agent_reach import capability
from agent_reach.provider.context import Context

ORDER = {"order_id": {"type": "string", "required": True}}


@pytest.mark.parametrize("token", ["", "ar_made_up"])
async def test_no_call_is_anonymous(rig, backend, token):
    await rig.read("order")

    assert (await rig.unary(token, target_capability="order")).code == "UNAUTHENTICATED"
    assert (await (await rig.client("ar_made_up")).reach("order")).code == "UNAUTHENTICATED"
    assert backend.seen == []
    assert await rig.traced() == []


async def test_only_a_role_the_owner_or_an_admin_may_call(rig, backend):
    clerk = await rig.session("clerk", roles=["support"])
    owner = await rig.session("orders")
    stranger = await rig.session("stranger", roles=["sales"])
    await rig.read("order", roles=["support"], owner="orders", input_schema=ORDER)

    for allowed in (clerk, owner, rig.admin):
        assert (await allowed.reach("order", {"order_id": "1"})).ok
    denied = await stranger.reach("order", {})

    assert (denied.code, denied.status_code, denied.retryable) == ("DENIED", 403, False)
    assert "order_id" not in denied.error
    assert len(backend.seen) == 3


async def test_a_lost_role_holds_on_an_open_stream_and_for_a_pinned_old_version(rig):
    clerk = await rig.session("clerk", roles=["support"])
    await rig.read("order", version="1", roles=["support"])
    assert (await clerk.reach("order")).ok

    await rig.read("order", version="2")

    assert (await clerk.reach("order", version="1")).code == "DENIED"


async def test_a_provider_is_told_the_real_caller_whatever_the_envelope_says(rig):
    @capability(read_only=True, roles=["support"])
    async def who(context: Context) -> str:
        return context.source_agent

    await rig.serve(who)
    token = await rig.key("clerk", roles=["support"])

    assert (await rig.unary(token, target_capability="who", source_agent="admin")).data == "clerk"


BAD_ENVELOPES = [
    ({"target_capability": "ordr"}, "NOT_FOUND", "ordr"),
    ({"target_capability": "x" * 1_000_000}, "NOT_FOUND", "no capability"),
    ({"target_capability": "a\0b", "envelope_id": "e"}, "NOT_FOUND", "no capability"),
    ({"target_capability": ""}, "BAD_REQUEST", "name or an intent"),
    ({"intent": "both"}, "BAD_REQUEST", "name or an intent"),
    ({"version": "9"}, "NOT_FOUND", "version '9'"),
    ({"envelope_id": "e" * 201}, "BAD_REQUEST", "200"),
    ({"session_id": "a\nb"}, "BAD_REQUEST", "printable"),
    ({"trace_id": "a\r\nx-header: 1"}, "BAD_REQUEST", "32"),
    ({"protocol_version": 2}, "BAD_REQUEST", "version 1"),
    ({"callback": "elsewhere"}, "BAD_REQUEST", "callback"),
    ({"detach": True}, "BAD_REQUEST", "workflow"),
    ({"reads_only": True}, "DENIED", "only read"),
    ({"expires_at_ms": 1}, "EXPIRED", "expired"),
    ({"hop_count": 4}, "HOP_LIMIT", "loop"),
    ({"payload": b"{}"}, "BAD_REQUEST", "order_id"),
    ({"payload": b'{"order_id": 7}'}, "BAD_REQUEST", "order_id"),
    ({"payload": b'{"order_id": '}, "BAD_REQUEST", "JSON"),
    ({"payload": b'{"order_id": "\xff"}'}, "BAD_REQUEST", "payload"),
    ({"payload": b'{"order_id": "1", "n": NaN}'}, "BAD_REQUEST", "JSON"),
    ({"payload": b"[" * 129 + b"]" * 129}, "BAD_REQUEST", "128"),
    ({"payload": b"[" * 1_000_000}, "BAD_REQUEST", "payload"),
    ({"payload": b'"' + b"x" * 2**24 + b'"'}, "BAD_REQUEST", "16 MiB"),
]


async def test_a_bad_envelope_is_refused_with_its_cause_and_nothing_is_sent(rig, backend):
    await rig.write("order", input_schema=ORDER)
    good = {"target_capability": "order", "payload": b'{"order_id": "1"}'}

    for fields, code, cause in BAD_ENVELOPES:
        result = await rig.unary(**good | fields)

        assert (result.code, result.effect, result.retryable) == (code, "NONE", False), cause
        assert cause in result.error
        assert len(result.error) < 1000
    assert backend.seen == []
    assert (await rig.unary(**good, expires_at_ms=int(time.time() + 60) * 1000, hop_count=3)).ok


async def test_a_reply_that_breaks_its_schema_is_a_bad_response(rig):
    await rig.read("look", output_schema=ORDER)
    await rig.write("change", output_schema=ORDER)

    look, change = await rig.reach("look"), await rig.reach("change")

    assert (look.code, look.effect, look.data) == ("BAD_RESPONSE", "NONE", None)
    assert (change.code, change.effect, change.retryable) == ("BAD_RESPONSE", "APPLIED", False)
    assert "order_id" in look.error


async def test_unary_and_stream_give_the_same_result(rig):
    await rig.read("look", version="2", cost=0.5)
    await rig.read("strict", input_schema=ORDER)
    await rig.write("change")

    for name in ("look", "strict", "change", "missing"):
        unary, streamed = await rig.unary(target_capability=name), await rig.reach(name)

        assert len(unary.trace_id) == len(unary.envelope_id) == 32
        unary.trace_id, unary.envelope_id = streamed.trace_id, streamed.envelope_id
        assert unary == streamed


async def test_two_callers_with_one_envelope_id_get_their_own_results(rig):
    await rig.write("echo", roles=["support"])
    clerk = await rig.session("clerk", roles=["support"])

    assert (await rig.reach("echo", {"n": 1}, envelope_id="e")).data == {"n": 1}
    assert (await clerk.reach("echo", {"n": 2}, envelope_id="e")).data == {"n": 2}
    assert (await clerk.reach("echo", {"n": 1}, envelope_id="e")).code == "CONFLICT"


async def test_made_up_names_make_no_metric_series(rig):
    await rig.reach("made_up")
    series = len(await rig.samples())

    for number in range(500):
        await rig.reach(f"made_up_{number}", version=str(number))

    assert len(await rig.samples()) == series
    assert await rig.metric("calls_total", capability="", code="NOT_FOUND") == 501
