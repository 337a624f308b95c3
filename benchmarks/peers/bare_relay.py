"""A gRPC relay with no governance at all, and its client: the most that Python allows here.

One stream that batches whatever is ready, the fastest HTTP client's fastest call, and no
authentication, validation, deadline, size limit, metric or trace.
"""

import asyncio
import functools
import itertools
import os
import sys

import grpc
import msgspec
import pyqwest
import uvloop

from agent_reach.v1.envelope_pb2 import CallBatch
from agent_reach.v1.result_pb2 import ResultBatch
from agent_reach_common.memory import tune_collector


class Batcher:
    def __init__(self, batch_type):
        self.batch = batch_type()
        self.ready = asyncio.Event()

    async def keep_writing(self, stream):
        while await self.ready.wait():
            await asyncio.sleep(0)
            self.ready.clear()
            batch, self.batch = self.batch, type(self.batch)()
            await stream.write(batch)


async def serve(port, backend_url):
    transport = pyqwest.HTTPTransport(pool_max_idle_per_host=256, enable_otel=False)
    http = pyqwest.Client(transport)._client  # past the wrapper, so that a call needs no task

    async def relay(_, context):
        out = Batcher(ResultBatch)
        writer = asyncio.create_task(out.keep_writing(context))

        def answer(sequence, reply):
            out.batch.results.add(sequence=sequence, data=reply.result().content)
            out.ready.set()

        while (batch := await context.read()) is not grpc.aio.EOF:
            for call in batch.calls:
                order_id = msgspec.json.decode(call.payload)["order_id"]
                reply = asyncio.ensure_future(http.get(f"{backend_url}/{order_id}"))
                reply.add_done_callback(functools.partial(answer, call.sequence))
        writer.cancel()

    handler = grpc.stream_stream_rpc_method_handler(
        relay, CallBatch.FromString, ResultBatch.SerializeToString
    )
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("R", {"R": handler})])
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


class RelayClient:
    def __init__(self, address):
        self._channel = grpc.aio.insecure_channel(address)
        self._stream = self._channel.stream_stream(
            "/R/R", CallBatch.SerializeToString, ResultBatch.FromString
        )()
        self._out = Batcher(CallBatch)
        self._pending = {}
        self._numbers = itertools.count()
        self._loop = asyncio.get_running_loop()
        self._tasks = [
            asyncio.create_task(work)
            for work in (self._out.keep_writing(self._stream), self._keep_reading())
        ]

    async def call(self, payload):
        sequence = next(self._numbers)
        reply = self._pending[sequence] = self._loop.create_future()
        self._out.batch.calls.add(sequence=sequence, payload=msgspec.json.encode(payload))
        self._out.ready.set()
        return msgspec.json.decode(await reply)

    async def close(self):
        for task in self._tasks:
            task.cancel()
        await self._channel.close()

    async def _keep_reading(self):
        async for batch in self._stream:
            for result in batch.results:
                self._pending.pop(result.sequence).set_result(result.data)


if __name__ == "__main__":
    os.environ["TOKIO_WORKER_THREADS"] = "1"
    tune_collector()
    uvloop.run(serve(int(sys.argv[1]), sys.argv[2]))
