"""An agent for workflows to call, and a short way to write and run them."""

import asyncio
import secrets
from collections import defaultdict
from typing import Any

from agent_reach import Context, Refusal, capability


class Desk:
    """`look` reads and `change` writes. Each notes its `tag`, and returns its `value`."""

    def __init__(self):
        self.calls = []
        self.callers = []
        self.gates = defaultdict(asyncio.Event)  # a tag that starts with "held" waits at its own

    @capability(read_only=True)
    async def look(self, context: Context, tag: str = "", value: Any = "nothing") -> Any:
        return await self._carry_out(context, tag, value)

    @capability(timeout_ms=60_000)
    async def change(self, context: Context, tag: str = "", value: Any = "nothing") -> Any:
        return await self._carry_out(context, tag, value)

    async def _carry_out(self, context, tag, value):
        self.calls.append(tag)
        self.callers.append(context.source_agent)
        if tag.startswith("held"):
            await self.gates[tag].wait()
        if tag == "refused":
            raise Refusal("not today")
        if tag == "crashing":
            raise OSError("disk on fire")
        return value


def node(name, capability="look", value=None, **fields):
    """A node whose id is its tag."""
    given = {"tag": name} if value is None else {"tag": name, "value": value}
    return {"id": name, "capability": capability, "input": given, **fields}


async def define(mesh, *nodes, name=None, **fields):
    name = name or f"flow_{secrets.token_hex(4)}"
    await mesh.apply([{"workflow": name, "nodes": list(nodes), **fields}])
    return name


async def run_to_end(client, workflow, context=None, **options):
    started = await client.start_run(workflow, context, **options)
    return await client.wait_run(started.id, timeout_s=90)


def states(run):
    return {name: step.state for name, step in run.steps.items()}
