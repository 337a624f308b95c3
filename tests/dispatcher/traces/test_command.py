from agent_reach import capability


async def test_trace_prints_the_tree_across_agents_by_either_id(rig):
    @capability(read_only=True)
    async def desk() -> None:
        await rig.reach("stock")
        await rig.reach("missing")

    @capability(read_only=True)
    async def stock() -> None:
        await rig.reach("look")

    await rig.read("look")
    await rig.serve(desk, agent_id="desk")
    await rig.serve(stock, agent_id="warehouse")
    result = await rig.reach("desk", session_id="s")

    rows = (await rig.cli("trace", result.trace_id, "--json")).json
    table = (await rig.cli("trace", rows[2]["envelope_id"])).out
    found = await rig.cli("trace", "--session-id", "s", "--code", "not_found", "--json")

    tree = [(row["depth"], row["capability"]) for row in rows]
    assert tree == [(0, "desk"), (1, "stock"), (2, "look"), (1, "missing")]
    names = [line.split()[0] for line in table.splitlines()[1:5]]
    assert names == ["desk", "└─stock", "└─└─look", "└─missing"]
    assert "SUCCEEDED" in table
    assert [row["capability"] for row in found.json] == ["missing"]


async def test_the_tree_goes_by_ids_and_not_by_clocks_and_survives_a_ring(rig):
    trace_id = "a" * 32
    for name, parent in (("child", "parent"), ("parent", ""), ("x", "y"), ("y", "x")):
        await rig.unary(
            target_capability=name, envelope_id=name, parent_id=parent, trace_id=trace_id
        )

    rows = (await rig.cli("trace", trace_id, "--json")).json

    tree = [(row["depth"], row["capability"]) for row in rows]
    assert tree == [(0, "parent"), (1, "child"), (0, "x"), (1, "y")]


async def test_an_id_that_names_no_call_is_an_error(rig):
    await rig.reach("missing")

    for identifier in ("unknown", "", "\udcff"):
        output = await rig.cli("trace", identifier)

        assert (bool(output.exit_code), output.out) == (True, "")
        assert "Traceback" not in output.err
