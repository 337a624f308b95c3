"""How long a call may have lain unread, because this process was not running."""

import asyncio
import math
from time import monotonic
from typing import Final

_TICK_S: Final = 0.25
_STALL_S: Final = 1
_CATCHING_UP_S: Final = 2  # to read what came in meanwhile


class Stalls:
    def __init__(self) -> None:
        self._awake_at = monotonic()
        self._began_at = self._caught_up_at = -math.inf
        self._tick()

    def earliest_arrival(self, read_at: float) -> float:
        """Times are on the monotonic clock."""
        self._note_awake()
        return min(read_at, self._began_at) if read_at < self._caught_up_at else read_at

    def close(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self._note_awake()
        self._timer = asyncio.get_running_loop().call_later(_TICK_S, self._tick)

    def _note_awake(self) -> None:
        now = monotonic()
        if now - self._awake_at > _STALL_S:
            if self._awake_at > self._caught_up_at:
                self._began_at = self._awake_at
            self._caught_up_at = now + _CATCHING_UP_S
        self._awake_at = now
