"""What every unary RPC does: authenticate its caller, and turn errors into statuses."""

import functools
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol, TypeVar

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.transport.channels import Context, bearer_token
from agent_reach.transport.statuses import abort
from agent_reach_common.access import Caller

log = logging.getLogger(__name__)


class Authenticating(Protocol):
    async def authenticate(self, token: str) -> Caller:
        """Raise ReachError for a token that names nobody."""


Servicer = TypeVar("Servicer", bound=Authenticating)
Request = TypeVar("Request")
Response = TypeVar("Response")


def authenticated(
    method: Callable[[Servicer, Request, Caller], Awaitable[Response]],
) -> Callable[..., Coroutine[Any, Any, Response]]:
    """The method gets the caller in place of the gRPC context, and may raise ReachError."""

    @functools.wraps(method)
    async def handle(self: Servicer, request: Request, context: Context) -> Response:
        try:
            return await method(self, request, await self.authenticate(bearer_token(context)))
        except ReachError as error:
            await abort(context, error)
        except Exception:
            log.exception("%s met a fault", method.__name__)
            await abort(
                context, ReachError(Code.SERVER_ERROR, "The service met an internal fault.")
            )

    return handle
