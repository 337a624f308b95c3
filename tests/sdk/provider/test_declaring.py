import functools
from dataclasses import dataclass
from datetime import date

import pydantic
import pytest

from agent_reach import CapabilityProvider, Context, ReachAgent, Refusal, capability


class Item(pydantic.BaseModel):
    sku: str
    count: int = 1


@dataclass
class Quote:
    total: int
    due: date


@capability(read_only=True)
def quote(items: list[Item], due: date, price: int = pydantic.Field(10, gt=0)) -> Quote:
    """Price some items."""
    return Quote(sum(item.count for item in items) * price, due.replace(day=28))


async def test_type_hints_give_the_schemas_and_the_arguments(mesh, client):
    await mesh.serve(quote)
    payload = {"items": [{"sku": "a"}, {"sku": "b", "count": 2}], "due": "2024-02-01"}

    assert (await client.reach("quote", payload)).data == {"total": 30, "due": "2024-02-28"}
    for fault in ({"items": [{}]}, {"due": "soon"}, {"price": 0}, {"extra": 1}):
        result = await client.reach("quote", payload | fault)
        assert (result.code, result.effect) == ("BAD_REQUEST", "NONE")
    assert (await mesh.cli("get", "quote", "--json")).json["description"] == "Price some items."


async def test_a_context_parameter_is_filled_by_the_mesh(mesh, client):
    @capability("who.calls", read_only=True, version="2")
    async def who(schema: str, call: Context | None = None) -> list[str]:
        return [schema, call.source_agent, call.capability, call.version, call.session_id]

    await mesh.serve(who)
    result = await client.reach("who.calls", {"schema": "s"}, session_id="chat")

    assert result.data == ["s", "admin", "who.calls", "2", "chat"]
    assert (await client.reach("who.calls", {"schema": "s", "call": 1})).code == "BAD_REQUEST"


async def test_a_class_serves_its_manifest_or_its_fields(mesh, client, tmp_path):
    manifest = tmp_path / "capability.yaml"
    manifest.write_text("capability: first\n---\ncapability: second\n")

    @CapabilityProvider(capability_yaml=manifest)
    class Plain:
        def execute(self, context):
            return [context.capability, context.payload]

    @CapabilityProvider(name="third", read_only=True)
    class Awaited:
        async def execute(self, context):
            return [Quote(1, date(2024, 1, 2)), Item(sku="a")]

    await mesh.serve(Plain(), Awaited())

    assert (await client.reach("second", {"n": 2**63 - 1})).data == ["second", {"n": 2**63 - 1}]
    assert (await client.reach("third")).data == [
        {"total": 1, "due": "2024-01-02"},
        {"sku": "a", "count": 1},
    ]


async def test_a_decorator_over_a_capability_is_not_bypassed(mesh, client):
    def closed(function):
        @functools.wraps(function)
        def guard(**arguments):
            raise Refusal("closed")

        return guard

    @closed
    @capability
    async def pay() -> str:
        return "paid"

    await mesh.serve(pay)

    assert (await client.reach("pay")).error == "closed"


def test_mistakes_in_declaring_are_named_at_once():
    with pytest.raises(TypeError, match="cannot fill"):
        capability(lambda *values: None)
    with pytest.raises(Exception, match="read_only"):
        capability("x", readonly=True)(lambda: None)
    with pytest.raises(TypeError, match="execute"):
        CapabilityProvider(name="x")(Quote)
    with pytest.raises(TypeError, match="neither"):
        ReachAgent(provider=print)
    with pytest.raises(ValueError, match="2 providers serve quote"):
        ReachAgent(provider=[quote, quote])
