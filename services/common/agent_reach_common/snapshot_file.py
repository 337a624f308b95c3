"""The last good snapshot on disk, for a restart while the registry is down."""

import asyncio
import logging
from pathlib import Path
from typing import Final

from google.protobuf.message import DecodeError

from agent_reach.files import write_private
from agent_reach.v1.storage_pb2 import EntryList

# Saving takes at most this share of the time, however large the catalog and however busy.
_TIME_SHARE: Final = 0.05

log = logging.getLogger(__name__)


class SnapshotFile:
    """The file's modification time is when the registry last confirmed its content."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._store_id = ""
        self._entries: dict[str, bytes] = {}
        self._is_unsaved = False
        self._wanted = asyncio.Event()
        self._writing = asyncio.Lock()

    def load(self) -> tuple[EntryList, float] | None:
        try:
            return EntryList.FromString(self._path.read_bytes()), self._path.stat().st_mtime
        except FileNotFoundError:
            return None
        except (OSError, DecodeError) as error:
            log.warning("The saved snapshot %s cannot be read: %s", self._path, error)
            return None

    def save_soon(self, store_id: str, entries: dict[str, bytes], *, changed: bool) -> None:
        """`entries` are packed as the snapshot packs them."""
        self._store_id, self._entries = store_id, entries
        self._is_unsaved |= changed
        self._wanted.set()

    async def keep_saving(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            started = clock()
            await asyncio.shield(self.save())
            await asyncio.sleep((clock() - started) / _TIME_SHARE)

    async def save(self, *, confirmed: bool = True) -> None:
        async with self._writing:
            is_unsaved, self._is_unsaved = self._is_unsaved, False
            try:
                if is_unsaved or (confirmed and not self._path.exists()):
                    entries = list(self._entries.values())
                    await asyncio.to_thread(self._write, self._store_id, entries)
                elif confirmed:
                    self._path.touch(mode=0o600)
            except OSError as error:
                self._is_unsaved |= is_unsaved
                log.warning("The snapshot was not saved to %s: %s", self._path, error)

    def _write(self, store_id: str, entries: list[bytes]) -> None:
        head = EntryList(store_id=store_id).SerializeToString()
        write_private(self._path, b"".join([head, *entries]))
