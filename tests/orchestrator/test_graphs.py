from decimal import Decimal

import pytest

from agent_reach import capability
from tests.support.waiting import eventually
from tests.support.workflows import define, node, run_to_end, states


async def test_next_depends_on_and_references_each_order_nodes(run, desk):
    ended = await run(
        node("d", value="$c.items[1].sku"),
        node("c", value={"items": [0, {"sku": "杯子"}]}, depends_on=["b"]),
        node("b"),
        node("a", next=["b"]),
        output={"sku": "$d"},
    )

    assert (ended.state, ended.output) == ("SUCCEEDED", {"sku": "杯子"})
    assert desk.calls == ["a", "b", "c", "d"]


async def test_references_keep_their_types_and_a_users_text_stays_text(run):
    context = {"n": 7, "ok": False, "zip": "007", "big": 2**63 - 1, "none": None, "x": 1.5}
    context |= {"text": "$context.n"}

    ended = await run(
        node("a", value={key: f"$context.{key}" for key in context}),
        node("b", value="$a"),
        context=context,
    )

    assert repr(sorted(ended.output["b"].items())) == repr(sorted(context.items()))


async def test_a_join_runs_once_after_a_skipped_branch_whose_field_is_left_out(run, desk):
    ended = await run(
        node("left", value=1, condition="$context.go", next=["merge"]),
        node("right", value=2, condition="!$context.go", next=["merge"]),
        node("merge", value={"left": "$left", "right": "$right"}, next=["last"]),
        node("last"),
        context={"go": True},
    )

    assert desk.calls == ["left", "merge", "last"]
    assert ended.output["merge"] == {"left": 1}


async def test_a_node_whose_only_parent_is_skipped_is_skipped(run):
    ended = await run(node("p", condition="false"), node("q", depends_on=["p"]))

    assert ended.state == "SUCCEEDED"
    assert states(ended) == {"p": "SKIPPED", "q": "SKIPPED"}


async def test_conditions_compare_whole_and_fractional_numbers(run, desk):
    await run(
        node("order", value={"total": "$context.total", "count": 3}),
        node("over", condition="$order.total > 50 && $context.limit < 10.25"),
        node("equal", condition="$order.total == 99.5 && $order.count > 2.5"),
        node("under", condition="$order.total < $context.limit"),
        context={"limit": Decimal("10.10"), "total": Decimal("99.50")},
    )

    assert sorted(desk.calls) == ["equal", "order", "over"]


async def test_a_condition_on_a_missing_field_fails_the_run_and_names_it(run, desk):
    ended = await run(node("a", "change", condition="$context.amuont > 1"), context={"amount": 2})

    assert (ended.state, desk.calls) == ("FAILED", [])
    assert "amuont" in ended.error


async def test_branches_run_together_and_a_slow_one_holds_up_no_other(mesh, client, desk):
    nodes = [node("held_1"), node("held_2"), node("after", depends_on=["held_2"])]
    started = await client.start_run(await define(mesh, *nodes))

    await eventually(lambda: len(desk.calls) == 2)
    desk.gates["held_2"].set()
    await eventually(lambda: "after" in desk.calls)
    assert states(await client.wait_run(started.id, 0))["held_1"] == "RUNNING"
    desk.gates["held_1"].set()

    assert (await client.wait_run(started.id)).state == "SUCCEEDED"


async def test_a_node_with_no_input_gets_only_the_fields_that_its_schema_names(run):
    ended = await run({"id": "a", "capability": "look"}, context={"value": 5, "secret": "x"})

    assert ended.output == {"a": 5}


@pytest.mark.parametrize(("given", "expected"), [("$context.zip", "007"), (10115, "10115")])
async def test_a_scalar_input_fills_the_one_required_field(mesh, run, given, expected):
    @capability(read_only=True)
    def town(code: str, country: str = "DE") -> str:
        return code

    await mesh.serve(town)
    ended = await run({"id": "a", "capability": "town", "input": given}, context={"zip": "007"})

    assert ended.output == {"a": expected}


async def test_a_node_by_intent_runs_a_read_and_never_a_write(mesh, run):
    cancelled = []

    @capability(read_only=True, examples=["where is my parcel"])
    def track_parcel() -> str:
        """Look up where a parcel is."""
        return "in Leeds"

    @capability(examples=["cancel my subscription"])
    def cancel_subscription() -> None:
        """Cancel a customer's subscription."""
        cancelled.append(True)

    await mesh.serve(track_parcel, cancel_subscription)
    read = await run({"id": "a", "intent": "where is my parcel"})
    write = await run({"id": "a", "intent": "cancel my subscription"})

    assert read.output == {"a": "in Leeds"}
    assert (write.state, write.steps["a"].result.code, cancelled) == ("FAILED", "AMBIGUOUS", [])


async def test_a_run_of_2000_nodes_calls_each_once(mesh, client, desk):
    nodes = [node(f"n{i}", value=f"$n{i - 20}" if i >= 20 else i + 1) for i in range(2000)]

    ended = await run_to_end(client, await define(mesh, *nodes, output={"last": "$n1999"}))

    assert ended.output == {"last": 20}
    assert sorted(desk.calls) == sorted(each["id"] for each in nodes)


async def test_a_run_whose_results_outgrow_one_message_can_still_be_read(run, monkeypatch):
    monkeypatch.setattr("agent_reach_orchestrator.views._MAX_RUN_BYTES", 20_000)
    text = "x" * 8_000
    copies = [node(f"copy_{i}", value="$context.text") for i in range(3)]

    ended = await run(*copies, node("small", value=1), context={"text": text}, output="$copy_0")

    assert (ended.state, len(ended.output)) == ("SUCCEEDED", len(text))
    assert ended.steps["small"].result.data == 1
    assert "too large to show" in ended.steps["copy_0"].result.error
