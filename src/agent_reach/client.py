"""The asynchronous client."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, Final, Self

from agent_reach import jsontext
from agent_reach.codes import Code, Effect
from agent_reach.environment import find_mesh
from agent_reach.errors import ReachError
from agent_reach.ids import new_id
from agent_reach.limits import MAX_ROUTING_TEXT_BYTES, MAX_TIMEOUT_MS
from agent_reach.provider.context import current_call
from agent_reach.results import Result, Route, Run, RunState
from agent_reach.transport.calling import LostError, NotSentError
from agent_reach.transport.directory import Directory
from agent_reach.transport.outcomes import failure
from agent_reach.v1 import result_pb2
from agent_reach.v1.envelope_pb2 import Envelope
from agent_reach.v1.orchestrator_pb2 import GetRunRequest
from agent_reach.v1.router_pb2 import RouteRequest

_LONGEST_WAIT_S: Final = 30
_ANSWER_TIMEOUT_S: Final = 10


class AsyncReachClient:
    """Calls capabilities. Use one client on one event loop, for any number of calls at once.

    `registry_url` and `token` default to AGENT_REACH_URL and AGENT_REACH_TOKEN, and then to a
    running `agent-reach dev`. The other addresses, comma-separated, replace the registry's word.
    """

    def __init__(
        self,
        registry_url: str | None = None,
        token: str | None = None,
        *,
        dispatcher_url: str | None = None,
        router_url: str | None = None,
        orchestrator_url: str | None = None,
    ) -> None:
        given = {
            "dispatcher": dispatcher_url,
            "router": router_url,
            "orchestrator": orchestrator_url,
        }
        self.services = Directory(*find_mesh(registry_url, token), given)

    async def reach(
        self,
        target_capability: str | None = None,
        payload: Any = None,
        *,
        intent: str | None = None,
        allow_writes: bool = False,
        timeout_s: float | None = None,
        envelope_id: str | None = None,
        session_id: str | None = None,
        on_behalf_of: Any = None,
        agent_id: str | None = None,
        version: str | None = None,
    ) -> Result:
        """Call a capability by name or by `intent`. A failed call is a result, not an exception.

        The call ends at `timeout_s` or the capability's own timeout, whichever is sooner. A call by
        intent runs a write only with `allow_writes`. `agent_id` and `version` narrow who serves it.
        """
        envelope = Envelope()
        try:
            if target_capability:
                envelope.target_capability = target_capability
            if intent:
                envelope.intent = _bounded(intent)
                envelope.allow_writes = allow_writes
            if envelope_id:
                envelope.envelope_id = envelope_id
            if session_id:
                envelope.session_id = session_id
            if on_behalf_of is not None:
                envelope.on_behalf_of_json = jsontext.to_text(on_behalf_of)
            if agent_id:
                envelope.target_agent = agent_id
            if version:
                envelope.version = version
        except ValueError as error:
            return Result.from_proto(failure(Code.BAD_REQUEST, f"Bad argument: {error}."))
        return Result.from_proto(await self._send(envelope, payload, timeout_s))

    async def route(
        self, text: str, top_k: int = 5, *, tags: Sequence[str] = (), timeout_s: float = 120
    ) -> Route:
        """Rank the capabilities that this caller may call. Nothing is run.

        A router that is still fetching its model is waited for, up to `timeout_s`.
        """
        try:
            request = RouteRequest(text=_bounded(text), top_k=top_k, tags=tags)
        except ValueError as error:
            raise ReachError(Code.BAD_REQUEST, f"Bad argument: {error}.") from None
        return Route.from_proto(
            await self.services.ask(
                self.services.routers, lambda stub: stub.Route, request, timeout_s
            )
        )

    async def start_run(
        self,
        workflow: str,
        context: Any = None,
        *,
        run_id: str = "",
        session_id: str = "",
    ) -> Run:
        """Start a workflow, and return once the run is stored. One `run_id` gives one run."""
        envelope = Envelope(
            target_capability=workflow, envelope_id=run_id, session_id=session_id, detach=True
        )
        result = Result.from_proto(await self._send(envelope, context, None))
        if result.code is not Code.ACCEPTED:
            raise ReachError(result.code, result.error or "")
        return await self.wait_run(result.envelope_id, timeout_s=0)

    async def wait_run(self, run_id: str, timeout_s: float = 30, *, started_by: str = "") -> Run:
        """The run once it has ended or needs a person, or as it stands after `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        while True:
            wait_s = min(max(deadline - time.monotonic(), 0), _LONGEST_WAIT_S)
            request = GetRunRequest(id=run_id, started_by=started_by, wait_ms=int(wait_s * 1000))
            run = Run.from_proto(
                await self.services.ask(
                    self.services.orchestrators,
                    lambda s: s.GetRun,
                    request,
                    wait_s + _ANSWER_TIMEOUT_S,
                )
            )
            if run.state is not RunState.RUNNING or time.monotonic() >= deadline:
                return run

    async def close(self) -> None:
        await self.services.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(
        self, envelope: Envelope, payload: Any, timeout_s: float | None
    ) -> result_pb2.Result:
        if not envelope.envelope_id:
            envelope.envelope_id = new_id()
        if outer := current_call.get():
            timeout_s = outer.pass_on(envelope, timeout_s)
        try:
            if payload is not None:
                envelope.payload = jsontext.encode(payload)
            return await self.services.call(envelope, _deadline(timeout_s))
        except jsontext.JsonError as error:
            result = failure(Code.BAD_REQUEST, f"The payload {error}.")
        except NotSentError as error:
            result = failure(error.code, f"The call was not sent to a dispatcher. {error.message}")
        except LostError as error:
            result = _lost(envelope, error)
        result.envelope_id = envelope.envelope_id
        return result


def _deadline(timeout_s: float | None) -> float | None:
    if timeout_s is None:
        return None
    if not timeout_s > 0:
        raise NotSentError(Code.TIMEOUT, "No time was left for it.")
    return asyncio.get_running_loop().time() + min(timeout_s, MAX_TIMEOUT_MS / 1000)


def _bounded(text: str) -> str:
    """Enough of a request to be over the limit if it is, so that it cannot break a stream."""
    return text[: MAX_ROUTING_TEXT_BYTES + 1]


def _lost(envelope: Envelope, error: LostError) -> result_pb2.Result:
    if envelope.intent and not envelope.allow_writes:
        return failure(error.code, f"The dispatcher was lost. {error.message}")
    return failure(
        Code.OUTCOME_UNKNOWN,
        f"The dispatcher was lost after the call was sent. {error.message} If the call is a write "
        "it may have happened: do not try it again or another way before someone has checked.",
        Effect.UNKNOWN,
    )
