"""Writes whose callers have been answered, and whose replies are still listened for."""

import asyncio
from typing import Final

from agent_reach.limits import MIB
from agent_reach.tasks import Tasks
from agent_reach.v1.result_pb2 import Result
from agent_reach_dispatcher.guards.bulkhead import Bulkhead

LISTEN_FOR_S: Final = 60  # past the deadline
_MOST_BYTES: Final = 64 * MIB
_OVERHEAD_BYTES: Final = 64 * 1024  # a connection and its buffers, so at most a thousand of them


class LateReplies:
    def __init__(self) -> None:
        self.settling = Tasks()
        self._size_bytes = 0

    def listen(self, sending: asyncio.Task[Result], size_bytes: int) -> bool:
        """False if there is no room, and the request has been dropped."""
        size_bytes += _OVERHEAD_BYTES
        if self._size_bytes + size_bytes > _MOST_BYTES:
            sending.cancel()
            return False

        def release(_: object) -> None:
            self._size_bytes -= size_bytes

        self._size_bytes += size_bytes
        sending.add_done_callback(release)
        return True

    def keep_place(self, sending: asyncio.Task[Result], bulkhead: Bulkhead, for_s: float) -> None:
        """The backend is still at work on it, so an impatient caller frees no place."""

        async def hold() -> None:
            try:
                await asyncio.wait([sending], timeout=for_s)
            finally:
                bulkhead.leave()

        bulkhead.stay()
        self.settling.start(hold())
