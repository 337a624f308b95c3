"""Group commit with no timer: the rows that arrive during one commit make up the next."""

import asyncio
from collections import deque
from typing import Final

from agent_reach.limits import MAX_BATCH_BYTES
from agent_reach_common.sql.database import BatchStatement, Database, Row, UnreachableError

_MOST_ROWS: Final = 64


class GroupCommit:
    def __init__(self, database: Database, statement: BatchStatement) -> None:
        self._database = database
        self._statement = statement
        self._waiting: deque[tuple[Row, int, asyncio.Future[bool]]] = deque()
        self._committing: asyncio.Task[None] | None = None

    def submit(self, row: Row, size_bytes: int) -> asyncio.Future[bool]:
        """True once the row has changed the table. False if some row of its group did not."""
        loop = asyncio.get_running_loop()
        committed: asyncio.Future[bool] = loop.create_future()
        self._waiting.append((row, size_bytes, committed))
        self._committing = self._committing or loop.create_task(self._commit_all())
        return committed

    async def _commit_all(self) -> None:
        try:
            while self._waiting:
                await self._gather()
                await self._commit(*self._take())
        finally:
            self._committing = None

    async def _gather(self) -> None:
        """A commit costs as much as several calls, so wait while the loop keeps adding rows."""
        count = 1
        while count < len(self._waiting) < _MOST_ROWS:
            count = len(self._waiting)
            await asyncio.sleep(0)

    def _take(self) -> tuple[list[Row], list[asyncio.Future[bool]]]:
        rows: list[Row] = []
        futures: list[asyncio.Future[bool]] = []
        room = MAX_BATCH_BYTES
        while self._waiting and room > 0 and len(futures) < _MOST_ROWS:
            row, size_bytes, committed = self._waiting.popleft()
            rows.append(row)
            futures.append(committed)
            room -= size_bytes
        rows.sort(key=lambda row: row[0])  # so that two processes lock rows in one order
        return rows, futures

    async def _commit(self, rows: list[Row], futures: list[asyncio.Future[bool]]) -> None:
        try:
            is_whole = await self._database.write_batch(self._statement, rows) == len(rows)
        except Exception as error:
            if isinstance(error, UnreachableError):  # the rest need not wait to learn the same
                futures += [committed for *_, committed in self._waiting]
                self._waiting.clear()
            for committed in futures:
                if not committed.done():
                    committed.set_exception(error)
        else:
            for committed in futures:
                if not committed.done():
                    committed.set_result(is_whole)
