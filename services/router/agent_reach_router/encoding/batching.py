"""Encodes requests, together when they come together."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from agent_reach_router.encoding.encoder import Vectors

_MAX_BATCH: Final = 32
_SHORT_TEXT_BYTES: Final = 400  # a few milliseconds' work


class Batcher:
    """There is no timer: the requests of one turn of the loop, or of one run, share the next run.

    Runs have their own thread, so nothing else in the process can keep a request waiting. A lone
    short request does without it, since waking two threads is a large share of its time.
    """

    def __init__(self, encode: Callable[[Sequence[str]], list[Vectors]]) -> None:
        self._encode = encode
        self._thread = ThreadPoolExecutor(1, "encoder")
        self._waiting: list[tuple[str, asyncio.Future[Vectors]]] = []
        self._running: list[asyncio.Future[Vectors]] = []

    def submit(self, text: str) -> asyncio.Future[Vectors]:
        future: asyncio.Future[Vectors] = asyncio.get_running_loop().create_future()
        self._waiting.append((text, future))
        if not self._running and len(self._waiting) == 1:
            future.get_loop().call_soon(self._start_from_idle)
        return future

    def _start_from_idle(self) -> None:
        (text, future), *others = self._waiting
        if others or future.cancelled() or len(text.encode()) > _SHORT_TEXT_BYTES:
            self._start()
            return
        self._waiting = []
        try:
            future.set_result(self._encode([text])[0])
        except Exception as error:
            future.set_exception(error)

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
