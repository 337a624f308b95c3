"""DispatcherService. Both kinds of RPC hand their calls to the same pipeline."""

import math
from collections.abc import Awaitable
from functools import partial
from time import monotonic
from typing import Final

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.limits import MAX_TIMEOUT_MS
from agent_reach.transport.answering import Answer, CallStreams
from agent_reach.transport.channels import Context, bearer_token
from agent_reach.transport.outcomes import failure
from agent_reach.transport.statuses import abort
from agent_reach.v1 import dispatcher_pb2 as pb
from agent_reach.v1.dispatcher_pb2_grpc import DispatcherServiceServicer
from agent_reach.v1.envelope_pb2 import Envelope
from agent_reach.v1.inbox_pb2 import InboxItem
from agent_reach.v1.result_pb2 import Result
from agent_reach_common.access import Caller, token_digest
from agent_reach_common.rpc import authenticated
from agent_reach_dispatcher import call, collecting
from agent_reach_dispatcher.ledger.inbox import Inbox
from agent_reach_dispatcher.mesh import Mesh
from agent_reach_dispatcher.pipeline import dispatch
from agent_reach_dispatcher.stages.remembering import hang_up

# A result says more than DEADLINE_EXCEEDED does, so a call ends this much before its RPC.
_RESULT_MARGIN_S: Final = 0.05
_LONGEST_WAIT_MS: Final = 60_000
_SHORTEST_RUN_WAIT_MS: Final = 500


class DispatcherServicer(DispatcherServiceServicer):
    def __init__(self, mesh: Mesh, inbox: Inbox) -> None:
        self.streams = CallStreams()
        self._mesh = mesh
        self._inbox = inbox

    async def authenticate(self, token: str) -> Caller:
        return self._mesh.replica.authenticate(token)

    async def Call(self, request: Envelope, context: Context) -> Result:
        if not self._mesh.replica.is_loaded:
            await abort(context, ReachError(Code.UNAVAILABLE, "The dispatcher is starting."))
        if (left_s := context.time_remaining()) is not None:
            left_ms = math.ceil(1000 * max(left_s - _RESULT_MARGIN_S, 0.8 * left_s, 0.001))
            request.timeout_ms = min(request.timeout_ms or MAX_TIMEOUT_MS, left_ms)
        handle = partial(self._dispatch, token_digest(bearer_token(context)))
        return await self.streams.answer_one(request, handle)

    async def CallStream(self, _: object, context: Context) -> None:  # type: ignore[override]
        token = bearer_token(context)
        try:
            await self.authenticate(token)
        except ReachError as error:
            await abort(context, error)
        await self.streams.answer(context, partial(self._dispatch, token_digest(token)))

    async def call_as_mesh(self, envelope: Envelope) -> Result:
        """A call of the dispatcher's own, with the rights of the envelope's source agent."""
        handle = partial(self._dispatch, self._mesh.replica.access.service_digest)
        return await self.streams.answer_one(envelope, handle)

    @authenticated
    async def GetResult(self, request: pb.GetResultRequest, caller: Caller) -> Result:
        ledger, envelope_id = self._mesh.ledger, request.envelope_id
        wait_ms = min(request.wait_ms, _LONGEST_WAIT_MS)
        deadline = monotonic() + wait_ms / 1000
        record = await collecting.record_of(ledger, envelope_id, caller.name, deadline)
        if record is None:
            message = "The ledger has no write of yours with that id from the last 7 days."
            return failure(Code.NOT_FOUND, message)
        if not record.is_accepted:
            return await collecting.result_of(ledger, record, deadline, until_known=True)
        # A run is asked after by sending its call again, which starts nothing new.
        envelope = Envelope(
            envelope_id=record.envelope_id,
            trace_id=record.trace_id,
            source_agent=caller.name,
            target_capability=record.capability,
            payload=await ledger.payload_of(record),
            timeout_ms=max(wait_ms, _SHORTEST_RUN_WAIT_MS),
        )
        return await self.call_as_mesh(envelope)

    @authenticated
    async def ListInbox(self, request: pb.ListInboxRequest, caller: Caller) -> pb.ListInboxResponse:
        return await self._inbox.page(caller, request)

    @authenticated
    async def ResolveInboxItem(
        self, request: pb.ResolveInboxItemRequest, caller: Caller
    ) -> InboxItem:
        return await self._inbox.resolve(caller, request)

    @authenticated
    async def ListCalls(self, request: pb.ListCallsRequest, caller: Caller) -> pb.ListCallsResponse:
        await self._mesh.traces.flush()
        return await self._mesh.traces.store.list_calls(caller, request)

    def _dispatch(self, digest: str, envelope: Envelope, answer: Answer) -> Awaitable[Result]:
        started = call.Call(self._mesh, envelope, digest)
        answer.on_hang_up = partial(hang_up, started)
        return dispatch(started)
