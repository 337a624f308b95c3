"""Encodes requests off the event loop, together when they come together."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from agent_reach_router.encoding.encoder import Vectors

_MAX_BATCH: Final = 32


class Batcher:
    """There is no timer: a lone request starts at once, and those that come meanwhile share a run.

    It has its own thread, so nothing else in the process can keep a request waiting.
    """

    def __init__(self, encode: Callable[[Sequence[str]], list[Vectors]]) -> None:
        self._encode = encode
        self._thread = ThreadPoolExecutor(1, "encoder")
        self._waiting: list[tuple[str, asyncio.Future[Vectors]]] = []
        self._running: list[asyncio.Future[Vectors]] = []

    def submit(self, text: str) -> asyncio.Future[Vectors]:
        future: asyncio.Future[Vectors] = asyncio.get_running_loop().create_future()
        self._waiting.append((text, future))
        if not self._running:
            self._start()
        return future

    def _start(self) -> None:
        wanted = [(text, future) for text, future in self._waiting if not future.cancelled()]
        batch, self._waiting = wanted[:_MAX_BATCH], wanted[_MAX_BATCH:]
        self._running = [future for _, future in batch]
        if batch:
            texts = [text for text, _ in batch]
            run = asyncio.get_running_loop().run_in_executor(self._thread, self._encode, texts)
            run.add_done_callback(self._finish)

    def _finish(self, run: asyncio.Future[list[Vectors]]) -> None:
        for place, future in enumerate(self._running):
            if future.cancelled():
                continue
            if error := run.exception():
                future.set_exception(error)
            else:
                future.set_result(run.result()[place])
        self._start()
