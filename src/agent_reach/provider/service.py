"""ProviderService, as agents and the orchestrator serve it."""

import hmac
from collections.abc import Awaitable, Callable

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.transport.answering import CallStreams, Handler
from agent_reach.transport.channels import Context, bearer_token
from agent_reach.transport.statuses import abort
from agent_reach.v1.provider_pb2_grpc import ProviderServiceServicer


class ProviderService(ProviderServiceServicer):
    def __init__(self, handle: Handler, dispatcher_token: Callable[[], Awaitable[str]]) -> None:
        self.streams = CallStreams()
        self._handle = handle
        self._dispatcher_token = dispatcher_token

    async def CallStream(self, _: object, context: Context) -> None:  # type: ignore[override]
        expected = await self._dispatcher_token()
        if not hmac.compare_digest(bearer_token(context).encode(), expected.encode()):
            message = "Only the mesh's dispatchers may call a provider."
            await abort(context, ReachError(Code.UNAUTHENTICATED, message))
        await self.streams.answer(context, self._handle)
