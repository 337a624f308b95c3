"""A write to an HTTP backend, and a look at what the ledger makes of it."""

import asyncio
import secrets

from agent_reach.v1.dispatcher_pb2 import ListInboxRequest, ResolveInboxItemRequest
from tests.support.waiting import eventually

ORDER = {"order": "A-17", "amount": 10}
# Open after one failure, for longer than any test.
TOUCHY_BREAKER = {"min_calls": 1, "failure_rate": 0.01, "open_s": 600}


async def define_write(mesh, url, *, name=None, method="POST", nothing_done=(), **fields):
    name = name or f"refund_{secrets.token_hex(4)}"
    backend = {"type": "http", "method": method, "url": url, "nothing_done": list(nothing_done)}
    await mesh.apply([{"capability": name, "backend": backend, "roles": ["clerk"], **fields}])
    return name


def outcome(result):
    return result.code, result.effect


class Held:
    """A backend's answer that waits to be released."""

    def __init__(self, answer=None):
        self.arrived = asyncio.Event()
        self.release = asyncio.Event()
        self._answer = answer

    async def __call__(self, request):
        self.arrived.set()
        await self.release.wait()
        return self._answer


async def held_write(backend, call, answer=None):
    """Return the call's task and its hold, once the backend has the request."""
    backend.answer_next(held := Held(answer))
    task = asyncio.create_task(call)
    await eventually(held.arrived.is_set)
    return task, held


async def inbox_items(mesh, capability=None, *, closed_too=False):
    request = ListInboxRequest(all=closed_too)
    items = await mesh.admin.collect(mesh.admin.services.dispatchers, "ListInbox", request, "items")
    return [item for item in items if capability in (None, item.capability)]


async def inbox_is_clear_of(mesh, capability):
    return not await inbox_items(mesh, capability)


async def resolve(mesh, item_id, effect):
    request = ResolveInboxItemRequest(id=item_id, effect=f"EFFECT_{effect}")
    services = mesh.admin.services
    return await services.ask(services.dispatchers, lambda s: s.ResolveInboxItem, request, 30)
