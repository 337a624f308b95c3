"""The answering end of call streams, for the dispatcher and for providers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Final

from agent_reach.codes import Code, Effect
from agent_reach.limits import MIB
from agent_reach.transport.channels import Context
from agent_reach.transport.outbox import Outbox
from agent_reach.transport.outcomes import failure
from agent_reach.v1.envelope_pb2 import CallBatch, Envelope
from agent_reach.v1.result_pb2 import Result, ResultBatch

Handler = Callable[[Envelope], Awaitable[Result]]

# Past either, the stream is not read, so a caller that never reads cannot fill the memory.
_MAX_IN_FLIGHT: Final = 8192
_MAX_UNSENT_BYTES: Final = 32 * MIB

log = logging.getLogger(__name__)


class CallStreams:
    """Every call stream that one server is answering."""

    def __init__(self) -> None:
        self._streams: set[_Stream] = set()
        self._draining = False

    async def answer(self, context: Context, handle: Handler) -> None:
        """Serve one stream to its end. A handler is cancelled when its caller gives up on it."""
        await context.write(ResultBatch(draining=self._draining))
        stream = _Stream(context, handle)
        self._streams.add(stream)
        if self._draining:
            stream.drain()
        try:
            await stream.serve()
        finally:
            self._streams.discard(stream)

    def drain(self) -> None:
        """Ask callers to go elsewhere. Each stream ends once its calls are answered."""
        self._draining = True
        for stream in self._streams:
            stream.drain()


class _Stream:
    def __init__(self, context: Context, handle: Handler) -> None:
        self._context = context
        self._handle = handle
        self._outbox: Outbox[Result] = Outbox()
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._written = asyncio.Event()
        self._draining = False
        self._spare_sequence = 0

    def drain(self) -> None:
        self._draining = True
        self._outbox.ready.set()

    async def serve(self) -> None:
        reader = asyncio.create_task(self._read())
        reader.add_done_callback(lambda _: self._outbox.ready.set())
        outbox, told_to_leave = self._outbox, False
        try:
            while not reader.done() or self._calls or outbox.size_bytes:
                results = await outbox.wait()
                if results or self._draining != told_to_leave:
                    told_to_leave = self._draining
                    await self._context.write(ResultBatch(results=results, draining=told_to_leave))
                self._written.set()
            await reader
        finally:
            reader.cancel()
            for task in self._calls.values():
                task.cancel()

    async def _read(self) -> None:
        start, calls = asyncio.get_running_loop().create_task, self._calls
        while isinstance(batch := await self._context.read(), CallBatch):
            for envelope in batch.calls:
                while len(calls) >= _MAX_IN_FLIGHT or self._outbox.size_bytes > _MAX_UNSENT_BYTES:
                    self._written.clear()
                    await self._written.wait()
                key = envelope.sequence
                if key in calls:  # a caller that numbers nothing is answered, but cannot cancel
                    key = self._spare_sequence = self._spare_sequence - 1
                calls[key] = start(self._answer(key, envelope))
            for sequence in batch.cancelled:
                if task := calls.pop(sequence, None):
                    task.cancel()
                    self._outbox.ready.set()

    async def _answer(self, key: int, envelope: Envelope) -> None:
        sequence = envelope.sequence
        try:
            result = await self._handle(envelope)
        except Exception:
            log.exception("Call %s met a fault", envelope.envelope_id)
            result = failure(Code.SERVER_ERROR, "The call met an internal fault.", Effect.UNKNOWN)
        self._calls.pop(key, None)
        result.sequence = sequence
        self._outbox.put(result, result.ByteSize())
