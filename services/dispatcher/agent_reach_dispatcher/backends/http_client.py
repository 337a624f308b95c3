"""Pooled HTTP that sends a request at most once, and knows whether it left."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

import pyqwest

from agent_reach.alarms import Alarms
from agent_reach.codes import Code
from agent_reach.limits import MAX_PAYLOAD_BYTES
from agent_reach.transport.calling import LostError, NotSentError

_CONNECT_TIMEOUT_S: Final = 3
_READ_IDLE_S: Final = 30
# A server may close an idle connection just as a request goes out, and then nobody knows whether
# it arrived. So a write takes no connection that has been idle for long enough to be closed.
_WRITE_IDLE_S: Final = 0.4
_MAX_IDLE_PER_HOST: Final = 256
# Only a proxy that is given stops HTTP_PROXY from applying, and every host is exempt from this one.
_NO_PROXY: Final = pyqwest.Proxy("http://proxy.invalid", no_proxy="*,0.0.0.0/0,::/0")


class Reply(NamedTuple):
    status: int
    response: pyqwest.Response
    body: bytes | None  # None if it is over the limit


class HttpClient:
    """Follows no redirect, keeps no cookie, and uses no proxy: a secret goes to one origin."""

    def __init__(self) -> None:
        # One Python thread cannot keep a second busy, and each further one costs wake-ups.
        os.environ.setdefault("TOKIO_WORKER_THREADS", "1")
        self._alarms: Alarms[asyncio.Task[Any]] = Alarms(asyncio.Task.cancel)
        self._reads = _transport(_READ_IDLE_S)
        self._writes = _transport(_WRITE_IDLE_S)

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[Any, str],
        body: bytes | None,
        give_up_at: float,
        *,
        is_write: bool,
    ) -> Reply:
        """Raises NotSentError or LostError."""
        try:
            request = pyqwest.Request(method, url, pyqwest.Headers(headers), body)
        except ValueError:
            raise NotSentError(Code.BAD_REQUEST, "its URL cannot be made of this payload") from None
        task = asyncio.current_task()
        assert task
        self._alarms.set(task, give_up_at)
        try:
            response = await (self._writes if is_write else self._reads).execute(request)
            length = response.headers.get("content-length")
            content = bytearray()
            async for chunk in response.content:
                content += chunk
                if len(content) > MAX_PAYLOAD_BYTES:
                    return Reply(response.status, response, None)
                if str(len(content)) == length:  # waiting to be told costs a trip to another thread
                    break
            return Reply(response.status, response, bytes(content))
        except asyncio.CancelledError:
            if self._alarms.clear(task) or task.uncancel():
                raise
            raise LostError(Code.TIMEOUT, "did not answer in time") from None
        except ConnectionError:
            raise NotSentError(Code.CONNECTION_FAILED, "no connection could be made") from None
        except (pyqwest.ReadError, pyqwest.WriteError, pyqwest.RemoteProtocolError, TimeoutError):
            raise LostError(Code.CONNECTION_FAILED, "broke off before it had answered") from None
        finally:
            self._alarms.clear(task)

    async def close(self) -> None:
        await self._reads.aclose()
        await self._writes.aclose()


def _transport(idle_s: float) -> pyqwest.HTTPTransport:
    return pyqwest.HTTPTransport(
        tls_include_system_certs=True,
        proxy=_NO_PROXY,
        connect_timeout=_CONNECT_TIMEOUT_S,
        pool_idle_timeout=idle_s,
        pool_max_idle_per_host=_MAX_IDLE_PER_HOST,
        use_system_dns=True,
        follow_redirects=False,
        enable_otel=False,
    )
