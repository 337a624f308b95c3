"""A registry and a dispatcher in front of one recording backend."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from agent_reach.results import Result
from agent_reach.transport.channels import bearer, open_channel
from agent_reach.v1.dispatcher_pb2 import ListCallsRequest
from agent_reach.v1.dispatcher_pb2_grpc import DispatcherServiceStub
from agent_reach.v1.envelope_pb2 import Envelope
from agent_reach_common.hosting import hosted
from tests.support.mesh import Mesh
from tests.support.registry import settings_for

NO_RETRY = {"attempts": 1}


def http(name, url, method="GET", **fields):
    backend = {"type": "http", "method": method, "url": url, **fields.pop("backend", {})}
    return {"capability": name, "backend": backend, **fields}


class Rig(Mesh):
    backend = None

    async def read(self, name, path=None, method="GET", **fields):
        await self.apply([http(name, f"{self.backend.url}{path or '/' + name}", method, **fields)])

    async def write(self, name, path=None, **fields):
        await self.read(name, path, "POST", **fields)

    async def reach(self, *arguments, **options):
        return await self.admin.reach(*arguments, **options)

    async def unary(self, token=None, rpc_timeout_s=None, **fields):
        """Send an envelope with exactly these fields."""
        metadata = bearer(self.token if token is None else token)
        async with open_channel(self.url) as channel:
            call = DispatcherServiceStub(channel).Call
            result = await call(Envelope(**fields), metadata=metadata, timeout=rpc_timeout_s)
        return Result.from_proto(result)

    async def traced(self, session=None, **filters):
        session = session or self.admin
        request = ListCallsRequest(**filters)
        return await session.collect(session.services.dispatchers, "ListCalls", request, "calls")

    async def samples(self):
        async with aiohttp.request("GET", f"{self.http_url}/metrics") as response:
            families = text_string_to_metric_families(await response.text())
        return [sample for family in families for sample in family.samples]

    async def metric(self, name, **labels):
        return sum(
            sample.value
            for sample in await self.samples()
            if sample.name == f"agent_reach_{name}" and labels.items() <= sample.labels.items()
        )

    async def times_hit(self, limit):
        return await self.metric("limits_hit_total", limit=limit)

    async def is_idle(self):
        return await self.metric("calls_in_flight") == 0


@asynccontextmanager
async def running_rig(folder, backend, **settings):
    settings = settings_for(folder, in_one_process=True, metrics_port=0, **settings)
    async with hosted(["registry", "dispatcher"], settings) as running:
        http_url = f"http://127.0.0.1:{running.metrics_port}"
        async with Rig(running.address, settings.admin_token, http_url) as rig:
            rig.backend = backend
            yield rig


class Gate:
    """An answer for the backend that holds every request until `open` is called."""

    def __init__(self):
        self._opened = asyncio.Event()
        self.open = self._opened.set

    async def __call__(self, request):
        await self._opened.wait()


def codes(results):
    return [result.code for result in results]
