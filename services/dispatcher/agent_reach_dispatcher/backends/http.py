"""The HTTP backend: a payload as a request, and a reply as a result."""

import sys
import time
from collections.abc import Collection
from email.utils import parsedate_to_datetime
from random import getrandbits
from typing import Any, Final

from agent_reach import jsontext
from agent_reach.codes import Code, Effect
from agent_reach.descriptors import http_method
from agent_reach.limits import KIB, MAX_TIMEOUT_MS
from agent_reach.transport.calling import LostError, NotSentError
from agent_reach.transport.outcomes import failure, success
from agent_reach.url_template import UrlError, UrlTemplate
from agent_reach.v1.catalog_pb2 import Revision
from agent_reach.v1.result_pb2 import Result
from agent_reach.v1.trace_pb2 import CALL_STATE_CALLING
from agent_reach_dispatcher.backends.base import Backend, idempotency_key
from agent_reach_dispatcher.backends.connections import Connections, Endpoint, SettingError
from agent_reach_dispatcher.backends.http_client import HttpClient, Reply
from agent_reach_dispatcher.call import Call
from agent_reach_dispatcher.stages.validation import bad_reply

_WITHOUT_BODY: Final = ("GET", "HEAD", "DELETE")
_MAX_URL_LENGTH: Final = 32 * KIB
_MAX_QUOTED_LENGTH: Final = 500
_BYTE_ORDER_MARK: Final = b"\xef\xbb\xbf"
# Any other 4xx is FAILED: the backend's own "no".
_REFUSALS: Final = {
    400: Code.BAD_REQUEST,
    401: Code.AUTH_FAILED,
    403: Code.AUTH_FAILED,
    404: Code.NOT_FOUND,
    408: Code.TIMEOUT,
    410: Code.NOT_FOUND,
    422: Code.BAD_REQUEST,
    429: Code.RATE_LIMITED,
}


class HttpBackend(Backend):
    __slots__ = (
        "_client",
        "_connection",
        "_connections",
        "_endpoint",
        "_method",
        "_nothing_done",
        "_url",
    )

    def __init__(self, revision: Revision, connections: Connections, client: HttpClient) -> None:
        backend = revision.capability.backend.http
        self._method = sys.intern(http_method(backend))
        self._nothing_done = tuple(backend.nothing_done)
        self._url = UrlTemplate(backend.url)
        self._connection = backend.connection
        self._endpoint = Endpoint(None, backend.auth) if backend.HasField("auth") else None
        self._connections = connections
        self._client = client

    async def send(self, call: Call, patience_s: float) -> Result:
        target = call.target
        try:
            base_url, token = self._settings(call)
            url, body = self._request(call.payload)
        except SettingError as error:
            message = f"{target.name} is not set up: {error}. An operator must fix that."
            return failure(Code.UNAVAILABLE, message)
        except (UrlError, jsontext.JsonError) as error:
            return failure(Code.BAD_REQUEST, f"The payload does not fit {target.name}: {error}.")
        headers = {
            "accept": "application/json",
            "traceparent": f"00-{call.trace_id}-{getrandbits(64):016x}-01",
        }
        if body is not None:
            headers["content-type"] = "application/json"
        if token:
            headers["authorization"] = f"Bearer {token}"
        if is_write := not target.read_only:
            headers["idempotency-key"] = idempotency_key(call)
        call.enter(CALL_STATE_CALLING)
        try:
            reply = await self._client.send(
                self._method,
                base_url + url,
                headers,
                body,
                call.attempt_deadline + patience_s,
                is_write=is_write,
            )
        except NotSentError as error:
            return failure(error.code, f"The call was not sent to {target.name}: {error.message}.")
        except LostError as error:
            return failure(error.code, f"{target.name} {error.message}.", Effect.UNKNOWN)
        if 200 <= reply.status < 300:
            return _success(call, reply)
        return _failure(target.name, reply, token, self._nothing_done)

    def _settings(self, call: Call) -> tuple[str, str]:
        if self._connection:
            return self._connections.endpoint(self._connection, call.target.rules.owner).read()
        return self._endpoint.read() if self._endpoint else ("", "")

    def _request(self, payload: Any) -> tuple[str, bytes | None]:
        has_body, places = self._method not in _WITHOUT_BODY, self._url.fields
        if (places or not has_body) and not isinstance(payload, dict):
            raise UrlError("it must be a JSON object")
        url = self._url.fill(payload)
        if places:
            payload = payload.copy()
            for name in places:
                payload.pop(name, None)
        if payload and not has_body:
            url += self._url.query(payload)
        if len(url) > _MAX_URL_LENGTH:
            raise UrlError(f"it makes a URL longer than the limit of {_MAX_URL_LENGTH // KIB} KiB")
        return url, jsontext.encode(payload) if has_body else None


def _success(call: Call, reply: Reply) -> Result:
    if reply.body is None:
        return bad_reply(call, jsontext.TOO_LARGE)
    return success(reply.body.removeprefix(_BYTE_ORDER_MARK).strip())


def _failure(name: str, reply: Reply, token: str, nothing_done: Collection[int]) -> Result:
    status = reply.status
    is_refusal = 400 <= status < 500
    did_nothing = is_refusal or status in nothing_done
    effect = Effect.NONE if did_nothing else Effect.UNKNOWN
    if 300 <= status < 400:
        message = f"{name} answered HTTP {status}, and redirects are not followed."
        return failure(Code.BAD_RESPONSE, message, effect)
    code = _REFUSALS.get(status, Code.FAILED) if is_refusal else Code.SERVER_ERROR
    if code is Code.AUTH_FAILED:
        message = f"{name} refused the mesh's credentials (HTTP {status}). Tell an operator."
        return failure(code, message)
    said = (reply.body or b"")[: 64 * KIB].decode(errors="replace").strip()
    said = (said.replace(token, "[secret]") if token else said)[:_MAX_QUOTED_LENGTH]
    message = f"{name} answered HTTP {status}{f': {said}' if said else ''}."
    result = failure(code, message, effect)
    result.retry_after_ms = _retry_after_ms(reply.response.headers.get("retry-after", ""))
    return result


def _retry_after_ms(header: str) -> int:
    """The header is a number of seconds, or a date."""
    try:
        is_date = header[:1].isalpha()
        wait_s = (
            parsedate_to_datetime(header).timestamp() - time.time() if is_date else float(header)
        )
        return int(min(max(wait_s * 1000, 0), MAX_TIMEOUT_MS))
    except (ValueError, OverflowError):
        return 0
