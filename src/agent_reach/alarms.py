"""Deadlines for many short calls on one timer. A timer for each costs several times more."""

import asyncio
import math
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Final, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

# Each ring looks at every alarm, so those that are close together ring together.
_LEAST_INTERVAL_S: Final = 0.003


class Alarms(Generic[Key]):
    """Calls `ring` with each key whose time, on the monotonic clock, has come."""

    __slots__ = ("_next_at", "_ring", "_timer", "_times")

    def __init__(self, ring: Callable[[Key], object]) -> None:
        self._ring = ring
        self._times: dict[Key, float] = {}
        self._next_at = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, key: Key, at: float) -> None:
        self._times[key] = at
        if at < self._next_at:
            self._wake_at(at, 0)

    def clear(self, key: Key) -> bool:
        """False if the alarm has rung already."""
        return self._times.pop(key, None) is not None

    def _wake_at(self, at: float, least_s: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._next_at = at
        delay_s = max(at - monotonic(), least_s)
        self._timer = asyncio.get_running_loop().call_later(delay_s, self._sweep)

    def _sweep(self) -> None:
        now, self._next_at = monotonic(), math.inf
        for key in [key for key, at in self._times.items() if at <= now]:
            del self._times[key]
            self._ring(key)
        if (soonest := min(self._times.values(), default=math.inf)) < math.inf:
            self._wake_at(soonest, _LEAST_INTERVAL_S)
