from agent_reach import capability
from agent_reach.v1.registry_pb2 import SetDisabledRequest
from tests.support.registry import refusal


def switch(session, name, kind="capability", disabled=True):
    request = SetDisabledRequest(name={"kind": kind, "name": name}, disabled=disabled)
    return session.registry(lambda stub: stub.SetDisabled, request)


@capability(read_only=True)
async def stock() -> int:
    return 7


async def test_a_disabled_capability_stays_off_through_apply_until_it_is_enabled(rig, backend):
    await rig.read("spare")
    await rig.read("look", version="1", fallbacks=["spare"])
    assert (await rig.reach("look")).ok

    assert (await rig.cli("disable", "look")).out == "The capability look is disabled.\n"
    results = [await rig.reach("look")]
    await rig.read("look", version="2")
    results += [await rig.reach("look"), await rig.reach("look", version="1")]
    await rig.rollback("look")
    results.append(await rig.reach("look"))

    assert {(r.code, r.effect, r.retryable) for r in results} == {("UNAVAILABLE", "NONE", False)}
    assert len(backend.seen) == 1
    assert (await rig.cli("enable", "look", "--json")).json["disabled"] is False
    assert (await rig.reach("look")).ok


async def test_an_agent_that_registers_again_does_not_switch_its_capability_on(rig):
    await rig.serve(stock)
    await switch(rig.admin, "stock")

    await rig.serve(stock)

    assert "disabled" in (await rig.reach("stock")).error


async def test_a_disabled_agent_neither_calls_nor_is_called_even_on_open_streams(rig):
    token = await rig.key("shop", owns=["stock"])
    await rig.serve(stock, agent_id="shop", token=token)
    shop = await rig.client(token)
    assert (await shop.reach("stock")).ok

    assert (await rig.cli("disable", "agent", "shop")).exit_code == 0
    assert (await shop.reach("stock")).code == "DENIED"
    await rig.apply([{"agent": "shop", "owns": ["stock"], "description": "Applied again."}])

    assert (await shop.reach("stock")).code == "DENIED"
    assert (await (await rig.client(token)).reach("stock")).code == "DENIED"
    assert (await rig.reach("stock")).code == "UNAVAILABLE"
    await switch(rig.admin, "shop", "agent", disabled=False)
    assert (await shop.reach("stock")).data == 7


async def test_only_an_admin_switches_and_never_locks_the_admins_out(rig):
    owner = await rig.session("orders", owns=["look"])
    await rig.read("look", owner="orders")

    for request, code in (
        ((owner, "look"), "DENIED"),
        ((owner, "look", "capability", False), "DENIED"),
        ((rig.admin, "missing"), "NOT_FOUND"),
        ((rig.admin, "look", "connection"), "BAD_REQUEST"),
        ((rig.admin, "admin", "agent"), "CONFLICT"),
    ):
        assert (await refusal(switch(*request))).code == code
    await switch(rig.admin, "admin", "agent", disabled=False)
    assert (await rig.reach("look")).ok
