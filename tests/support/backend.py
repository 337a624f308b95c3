"""An HTTP backend that records what it gets, and answers as a test tells it to."""

import json
from collections import deque
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web


class Seen(NamedTuple):
    method: str
    target: str  # the path and the query, as they were sent
    headers: dict
    body: bytes


class Backend:
    """It echoes a body, and otherwise answers `{"target": ...}`, unless told what to do next."""

    def __init__(self):
        self.url = None
        self.seen = []
        self.connections = set()
        self.always = None
        self._next = deque()

    def answer_next(self, *answers):
        """Each is a status, a Response, or an `async def` of the request."""
        self._next.extend(answers)

    async def handle(self, request):
        body = await request.read()
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.seen.append(Seen(request.method, request.raw_path, headers, body))
        self.connections.add(request.transport and request.transport.get_extra_info("peername"))
        answer = self._next.popleft() if self._next else self.always
        if callable(answer):
            answer = await answer(request)
        if isinstance(answer, int):
            return web.json_response({"status": answer}, status=answer)
        if answer is not None:
            return answer
        body = body or json.dumps({"target": request.raw_path})
        return web.Response(body=body, content_type="application/json")


async def hang_up(request):
    request.transport.abort()


@asynccontextmanager
async def running_backend(port=0, **options):
    backend = Backend()
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{rest:.*}", backend.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, **options)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    backend.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield backend
    finally:
        await runner.cleanup()
