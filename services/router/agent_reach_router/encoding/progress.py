"""Download progress as log lines, for where a progress bar would not show."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from agent_reach.limits import MIB

_INTERVAL_S: Final = 2
PREFIX: Final = "progress: "


@contextmanager
def reporting_growth(folder: Path) -> Iterator[None]:
    """Prints how much the folder has grown, whenever it has."""
    done = threading.Event()
    before = _size(folder)

    def report() -> None:
        reported = 0
        while not done.wait(_INTERVAL_S):
            if (fetched := (_size(folder) - before) // MIB) > reported:
                say(f"{fetched} MiB fetched")
                reported = fetched

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def say(news: str) -> None:
    print(PREFIX + news, flush=True)


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a finished download is renamed
            total += path.lstat().st_size
    return total
