import pytest

from agent_reach.v1.workflow_pb2 import Node, Workflow
from agent_reach.workflows.graph import Graph, GraphError


def node(node_id, **fields):
    return Node(id=node_id, capability="c", **fields)


def test_a_reference_orders_nodes_and_is_a_parent_only_where_none_is_named():
    nodes = [
        node("a", next=["named"]),
        node("b"),
        node("named", input_json='"$b.x"'),
        node("unnamed", condition="$b.ok && $context.ok"),
    ]
    vertices = Graph(Workflow(nodes=nodes)).vertices

    assert (vertices["named"].parents, vertices["named"].waits_for) == ({"a"}, {"a", "b"})
    assert vertices["unnamed"].parents == {"b"}
    assert vertices["b"].followers == ["named", "unnamed"]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([], "at least one"),
        ([node("a"), node("a")], "two nodes have the id 'a'"),
        ([node("context")], "cannot be a node's id"),
        ([node("a.b")], "cannot be a node's id"),
        ([node("a", intent="find it")], "either a capability or an intent"),
        ([node("order"), node("b", depends_on=["ordr"])], "did you mean 'order'"),
        ([node("a", condition="$b.ok")], "condition of node a names the unknown node 'b'"),
        ([node("a", next=["b"]), node("b", next=["a"])], "cycle: a -> b -> a"),
        ([node("a", input_json='"$b"'), node("b", condition="$a.ok")], "cycle"),
        ([node(f"n{n}", next=[f"n{(n + 1) % 2000}"]) for n in range(2000)], r"n9 -> \.\.\. -> n0"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_cause(nodes, cause):
    with pytest.raises(GraphError, match=cause):
        Graph(Workflow(nodes=nodes))
