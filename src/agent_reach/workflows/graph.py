"""A workflow, compiled: what each node waits for, and what it refers to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from agent_reach.errors import Problem
from agent_reach.limits import MAX_NAME_LENGTH, MAX_WORKFLOW_NODES
from agent_reach.suggestions import did_you_mean
from agent_reach.v1.workflow_pb2 import Node, Workflow
from agent_reach.workflows.conditions import Condition, ConditionError
from agent_reach.workflows.references import CONTEXT, NODE_ID, Template, TemplateError


class GraphError(ValueError):
    """The first fault in a workflow. The problem's path starts inside the Workflow message."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.problem = Problem(path, message)


@dataclass(slots=True)
class Vertex:
    node: Node
    path: str
    input: Template | None = None
    condition: Condition | None = None
    parents: set[str] = field(default_factory=set)  # it is skipped if all of these are
    waits_for: set[str] = field(default_factory=set)  # its parents, and whatever it refers to
    followers: list[str] = field(default_factory=list)  # those that wait for it


class Graph:
    def __init__(self, workflow: Workflow) -> None:
        count = len(workflow.nodes)
        if not count:
            raise GraphError("nodes", "needs at least one entry under nodes")
        if count > MAX_WORKFLOW_NODES:
            limit = f"{MAX_WORKFLOW_NODES:,}"
            raise GraphError("nodes", f"has {count:,} nodes, more than the limit of {limit}")
        self.vertices: dict[str, Vertex] = {}
        for index, node in enumerate(workflow.nodes):
            self._add(node, f"nodes[{index}]")
        for vertex in self.vertices.values():
            self._link_named(vertex)
        for vertex in self.vertices.values():
            self._link_references(vertex)
        self.output = self._template(workflow.output_json, "output_json", "output")
        self._refuse_cycles()

    def _add(self, node: Node, path: str) -> None:
        is_name = re.fullmatch(NODE_ID, node.id) and len(node.id) <= MAX_NAME_LENGTH
        if not is_name or node.id == CONTEXT:
            raise GraphError(
                f"{path}.id",
                f"{node.id!r} cannot be a node's id. Use up to {MAX_NAME_LENGTH} letters, digits, "
                f"_ and -, starting with a letter, and not {CONTEXT!r}",
            )
        if node.id in self.vertices:
            raise GraphError(f"{path}.id", f"two nodes have the id {node.id!r}")
        if bool(node.capability) == bool(node.intent):
            raise GraphError(path, f"node {node.id} needs either a capability or an intent")
        self.vertices[node.id] = Vertex(node, path)

    def _link_named(self, vertex: Vertex) -> None:
        node = vertex.node
        self._require(node.next, f"{vertex.path}.next", f"next of node {node.id}")
        self._require(node.depends_on, f"{vertex.path}.depends_on", f"depends_on of node {node.id}")
        vertex.parents.update(node.depends_on)
        for child in node.next:
            self.vertices[child].parents.add(node.id)

    def _link_references(self, vertex: Vertex) -> None:
        node, path = vertex.node, vertex.path
        vertex.input = self._template(
            node.input_json, f"{path}.input_json", f"input of node {node.id}"
        )
        referred = set(vertex.input.roots if vertex.input else ())
        if node.condition:
            subject = f"condition of node {node.id}"
            try:
                vertex.condition = Condition(node.condition)
            except ConditionError as error:
                raise GraphError(f"{path}.condition", f"{subject} {error}") from None
            self._require(vertex.condition.roots - {CONTEXT}, f"{path}.condition", subject)
            referred |= vertex.condition.roots
        referred.discard(CONTEXT)
        vertex.parents = vertex.parents or referred
        vertex.waits_for = vertex.parents | referred
        for earlier in vertex.waits_for:
            self.vertices[earlier].followers.append(node.id)

    def _template(self, text: str, path: str, subject: str) -> Template | None:
        if not text:
            return None
        try:
            template = Template(text)
        except TemplateError as error:
            raise GraphError(path, f"{subject} {error}") from None
        self._require(template.roots - {CONTEXT}, path, subject)
        return template

    def _require(self, node_ids: Iterable[str], path: str, subject: str) -> None:
        for node_id in sorted(node_ids):
            if node_id not in self.vertices:
                hint = did_you_mean(node_id, [*self.vertices, CONTEXT])
                raise GraphError(path, f"{subject} names the unknown node {node_id!r}{hint}")

    def _refuse_cycles(self) -> None:
        waits = {node_id: sorted(vertex.waits_for) for node_id, vertex in self.vertices.items()}
        try:
            TopologicalSorter(waits).prepare()
        except CycleError as error:
            cycle: list[str] = error.args[1]
            shown = cycle if len(cycle) <= 12 else [*cycle[:10], "...", cycle[-1]]
            path = self.vertices[cycle[0]].path
            raise GraphError(path, f"the nodes form a cycle: {' -> '.join(shown)}") from None
