"""A count over the recent past."""

from collections import deque
from typing import Final

_BUCKETS: Final = 50


class Window:
    """An event is forgotten `span_s` after it happened, or at most a fiftieth of that sooner."""

    __slots__ = ("_buckets", "_count", "_open_count", "_open_until", "span_s")

    def __init__(self, span_s: float) -> None:
        self.span_s = span_s
        self._buckets: deque[tuple[float, int]] = deque()  # when each is forgotten, and its count
        self._count = 0  # in the closed buckets
        self._open_count = 0
        self._open_until = 0.0

    def add(self, now: float) -> None:
        if now >= self._open_until:
            self.count(now)
            self._open_until = now + self.span_s / _BUCKETS
        self._open_count += 1

    def take_back(self) -> None:
        """Undo an `add` of a moment ago."""
        self._open_count = max(self._open_count - 1, 0)

    def count(self, now: float) -> int:
        if self._open_count and now >= self._open_until:
            self._buckets.append((self._open_bucket_expiry(), self._open_count))
            self._count += self._open_count
            self._open_count = 0
        while self._buckets and self._buckets[0][0] <= now:
            self._count -= self._buckets.popleft()[1]
        return self._count + self._open_count

    def next_expiry_s(self, now: float) -> float:
        """The time until the count next falls, or the whole span if it is zero."""
        if not self.count(now):
            return self.span_s
        return (self._buckets[0][0] if self._buckets else self._open_bucket_expiry()) - now

    def _open_bucket_expiry(self) -> float:
        return self._open_until - self.span_s / _BUCKETS + self.span_s
