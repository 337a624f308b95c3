"""When, and how often, a failed attempt is repeated."""

import random
from typing import Final

from agent_reach.v1.rules_pb2 import Retry
from agent_reach_dispatcher.guards.window import Window

_BUDGET_SPAN_S: Final = 10
_BUDGET_SHARE: Final = 0.2
_BUDGET_FLOOR: Final = 10  # so that a capability with few calls is retried too
_LONGEST_BACKOFF_S: Final = 10


class Retries:
    def __init__(self, settings: Retry) -> None:
        self.is_declared = bool(settings.ListFields())
        self.attempts = settings.attempts or 3
        self._backoff_s = (settings.backoff_ms if settings.HasField("backoff_ms") else 100) / 1000
        self._calls, self._retries = Window(_BUDGET_SPAN_S), Window(_BUDGET_SPAN_S)

    def note_call(self, now: float) -> None:
        self._calls.add(now)

    def backoff_s(self, attempts_made: int) -> float:
        """Full jitter."""
        ceiling_s = max(_LONGEST_BACKOFF_S, self._backoff_s)
        return random.uniform(0, min(self._backoff_s * 2 ** (attempts_made - 1), ceiling_s))

    def spend(self, now: float) -> bool:
        """Take one retry from the budget, which keeps an outage from multiplying the load."""
        if self._retries.count(now) >= max(_BUDGET_FLOOR, _BUDGET_SHARE * self._calls.count(now)):
            return False
        self._retries.add(now)
        return True
