"""DispatcherService. Both kinds of RPC hand their calls to the same pipeline."""

import math
from typing import Final

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.limits import MAX_TIMEOUT_MS
from agent_reach.transport.answering import CallStreams
from agent_reach.transport.channels import Context, bearer_token
from agent_reach.transport.outcomes import failure
from agent_reach.transport.statuses import abort
from agent_reach.v1.dispatcher_pb2 import ListCallsRequest, ListCallsResponse
from agent_reach.v1.dispatcher_pb2_grpc import DispatcherServiceServicer
from agent_reach.v1.envelope_pb2 import Envelope
from agent_reach.v1.result_pb2 import Result
from agent_reach_common.access import Caller, token_digest
from agent_reach_common.rpc import authenticated
from agent_reach_dispatcher import call
from agent_reach_dispatcher.mesh import Mesh
from agent_reach_dispatcher.pipeline import dispatch

# A result says more than DEADLINE_EXCEEDED does, so a call ends this much before its RPC.
_RESULT_MARGIN_S: Final = 0.05


class DispatcherServicer(DispatcherServiceServicer):
    def __init__(self, mesh: Mesh) -> None:
        self.streams = CallStreams()
        self._mesh = mesh

    async def authenticate(self, token: str) -> Caller:
        return self._mesh.replica.authenticate(token)

    async def Call(self, request: Envelope, context: Context) -> Result:
        if not self._mesh.replica.is_loaded:
            return failure(Code.UNAVAILABLE, "The dispatcher is starting. Try again shortly.")
        if (left_s := context.time_remaining()) is not None:
            left_ms = math.ceil(1000 * max(left_s - _RESULT_MARGIN_S, 0.8 * left_s, 0.001))
            request.timeout_ms = min(request.timeout_ms or MAX_TIMEOUT_MS, left_ms)
        return await dispatch(call.Call(self._mesh, request, token_digest(bearer_token(context))))

    async def CallStream(self, _: object, context: Context) -> None:  # type: ignore[override]
        token = bearer_token(context)
        try:
            await self.authenticate(token)
        except ReachError as error:
            await abort(context, error)
        mesh, digest = self._mesh, token_digest(token)
        await self.streams.answer(context, lambda it: dispatch(call.Call(mesh, it, digest)))

    @authenticated
    async def ListCalls(self, request: ListCallsRequest, caller: Caller) -> ListCallsResponse:
        await self._mesh.traces.flush()
        return await self._mesh.traces.store.list_calls(caller, request)
