"""Batching without a timer: whatever is ready while one write is under way goes in the next."""

import asyncio
from collections import deque
from typing import Final, Generic, TypeVar

from agent_reach.limits import MAX_BATCH_BYTES

T = TypeVar("T")

_ITEM_OVERHEAD_BYTES: Final = 512


class Outbox(Generic[T]):
    __slots__ = ("_items", "ready", "size_bytes")

    def __init__(self) -> None:
        self._items: deque[tuple[T, int]] = deque()
        self.ready = asyncio.Event()
        self.size_bytes = 0

    def put(self, item: T, size_bytes: int) -> None:
        size_bytes += _ITEM_OVERHEAD_BYTES
        self._items.append((item, size_bytes))
        self.size_bytes += size_bytes
        self.ready.set()

    async def wait(self) -> list[T]:
        """The next batch, which is empty if `ready` was set for another reason."""
        await self.ready.wait()
        # A write costs as much as several calls, so let those that are about to finish join it.
        await asyncio.sleep(0)
        return self._take()

    def _take(self) -> list[T]:
        """One batch. An item that is larger than a batch goes alone."""
        batch: list[T] = []
        items, room = self._items, MAX_BATCH_BYTES
        while items and (items[0][1] <= room or not batch):
            item, size_bytes = items.popleft()
            batch.append(item)
            room -= size_bytes
        self.size_bytes -= MAX_BATCH_BYTES - room
        if not items:
            self.ready.clear()
        return batch
