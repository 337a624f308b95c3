"""A client's knowledge of where the services are."""

import asyncio
import hashlib
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from google.protobuf.message import DecodeError

from agent_reach.codes import Code
from agent_reach.environment import Address, cache_dir
from agent_reach.errors import ReachError
from agent_reach.files import write_private
from agent_reach.transport.peers import Peers
from agent_reach.v1.registry_pb2 import DiscoverRequest, DiscoverResponse

if TYPE_CHECKING:
    from agent_reach.v1.registry_pb2_grpc import RegistryServiceAsyncStub

_FRESH_FOR_S: Final = 30
_TIMEOUT_S: Final = 3


class Directory:
    """Asks the registry, and remembers its answer on disk for when it is down.

    Addresses that are given, or set in AGENT_REACH_DISPATCHER_URL and its like, always win.
    """

    def __init__(
        self,
        registry: Peers["RegistryServiceAsyncStub"],
        given: Mapping[str, str | None],
        on_change: Callable[[DiscoverResponse], None],
    ) -> None:
        self.stale_at = 0.0
        self._registry = registry
        self._on_change = on_change
        self._given = DiscoverResponse()
        for service, urls in given.items():
            listed = urls or os.environ.get(f"AGENT_REACH_{service.upper()}_URL", "")
            addresses = [str(Address.parse(url)) for url in listed.split(",") if url]
            getattr(self._given, f"{service}s").extend(addresses)
        self._known = DiscoverResponse()
        name = hashlib.sha256(registry.addresses[0].encode()).hexdigest()[:32]
        self._file = cache_dir() / "addresses" / name
        self._asking: asyncio.Task[ReachError | None] | None = None
        on_change(self._given)

    def refresh_soon(self) -> asyncio.Task[ReachError | None]:
        if self._asking is None or self._asking.done():
            self.stale_at = time.monotonic() + _FRESH_FOR_S
            self._asking = asyncio.create_task(self._ask())
        return self._asking

    async def refresh(self) -> ReachError | None:
        """Return why the registry gave no answer, if it gave none."""
        return await asyncio.shield(self.refresh_soon())

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()

    async def _ask(self) -> ReachError | None:
        failure = None
        remembered = self._remembered()
        try:
            found = await self._registry.ask(lambda s: s.Discover, DiscoverRequest(), _TIMEOUT_S)
        except ReachError as error:
            if error.code not in (Code.UNAVAILABLE, Code.TIMEOUT):
                return error
            failure, found = ReachError(Code.UNAVAILABLE, error.message), DiscoverResponse()
        # Leases run out during an outage, so a service that is not listed may well be alive.
        self._known = _overlay(_overlay(remembered, self._known), found)
        if self._known != remembered:
            with suppress(OSError):  # a read-only home costs only the memory across restarts
                write_private(self._file, self._known.SerializeToString())
        self._on_change(_overlay(self._known, self._given))
        return failure

    def _remembered(self) -> DiscoverResponse:
        try:
            return DiscoverResponse.FromString(self._file.read_bytes())
        except (OSError, DecodeError):
            return DiscoverResponse()


def _overlay(below: DiscoverResponse, above: DiscoverResponse) -> DiscoverResponse:
    return DiscoverResponse(
        dispatchers=above.dispatchers or below.dispatchers,
        routers=above.routers or below.routers,
        orchestrators=above.orchestrators or below.orchestrators,
    )
