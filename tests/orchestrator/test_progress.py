import json

from hypothesis import given
from hypothesis import strategies as st

from agent_reach.codes import Code
from agent_reach.transport.outcomes import failure
from agent_reach.v1 import orchestrator_pb2 as pb
from agent_reach.v1.result_pb2 import CODE_OK, EFFECT_NONE, Result
from agent_reach.v1.workflow_pb2 import Node, Workflow
from agent_reach.workflows.graph import Graph
from agent_reach_orchestrator.progress import Progress


@st.composite
def dags(draw):
    """Nodes in an order that they can run in, each with the nodes that its input refers to."""
    nodes = []
    for index in range(draw(st.integers(1, 10))):
        earlier = st.lists(st.sampled_from([node.id for node, _ in nodes] or [""]), unique=True)
        parents, referred = (draw(earlier), draw(earlier)) if nodes else ([], [])
        node = Node(id=f"n{index}", capability="c", depends_on=parents)
        node.input_json = json.dumps([f"${name}" for name in referred])
        node.condition = draw(st.sampled_from(["", "", "true", "false"]))
        nodes.append((node, referred))
    return nodes


def nodes_to_run(nodes):
    wanted = set()
    for node, referred in nodes:
        parents = set(node.depends_on or referred)
        if node.condition != "false" and (not parents or parents & wanted):
            wanted.add(node.id)
    return wanted


@given(dags(), st.sampled_from([None, None, "n0", "n2", "n4"]), st.randoms(use_true_random=False))
def test_any_graph_runs_each_wanted_node_once_in_order_across_takeovers(nodes, failing, random):
    graph = Graph(Workflow(nodes=random.sample([node for node, _ in nodes], len(nodes))))
    needs = {node.id: {*node.depends_on, *referred} for node, referred in nodes}
    wanted = nodes_to_run(nodes)
    progress, stored, started, finished = Progress(graph, {}, {}), {}, [], set()

    while True:
        for vertex in progress.advance():
            assert needs[vertex.node.id] & wanted <= finished
            assert failing not in finished
            started.append(vertex.node.id)
        stored |= {step.id: step for step in progress.take_unsaved()}
        in_flight = sorted(set(started) - finished)
        if random.random() < 0.3:
            progress = Progress(graph, {}, dict(random.sample([*stored.items()], len(stored))))
            assert sorted(vertex.node.id for vertex in progress.interrupted()) == in_flight
        if not in_flight:
            break
        finished.add(name := random.choice(in_flight))
        read = Result(code=CODE_OK, effect=EFFECT_NONE, data=b"1")
        progress.finish(name, failure(Code.FAILED, "no") if name == failing else read)

    ending = progress.ending()
    assert len(started) == len(set(started))
    if failing in wanted:
        assert ending.state == pb.RUN_STATE_FAILED
    else:
        assert set(started) == set(json.loads(ending.output)) == wanted
