"""Vectors on disk, so that a text is encoded once, restarts included."""

import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Final

import numpy as np

from agent_reach_router.encoding.encoder import Encoder, Vectors

_MAX_VECTORS: Final = 500_000  # the oldest go first
_DAMAGE: Final = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = logging.getLogger(__name__)


class VectorCache:
    """Any thread may use it. A full disk or a damaged file costs time, and nothing else."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def documents(self, encoder: Encoder, texts: Sequence[str]) -> list[Vectors]:
        keys = {text: _key(encoder, text) for text in texts}
        stored = self._read(list(keys.values()))
        missing = [text for text, key in keys.items() if key not in stored]
        fresh = {
            keys[text]: vector.astype("<f2").tobytes()
            for text, vector in zip(missing, encoder.documents(missing), strict=True)
        }
        if fresh:
            self._write(fresh)
        stored |= fresh
        return [np.frombuffer(stored[keys[text]], "<f2").astype(np.float32) for text in texts]

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = "SELECT key, vector FROM vectors WHERE key = ?"
        try:
            with closing(self._connect()) as database:
                return dict(row for key in keys for row in database.execute(query, [key]))
        except sqlite3.Error as error:
            self._note(error)
            return {}

    def _write(self, vectors: dict[bytes, bytes]) -> None:
        trim = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
        try:
            with closing(self._connect()) as database, database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
                database.execute(trim, [_MAX_VECTORS])
        except sqlite3.Error as error:
            self._note(error)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path)
        try:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _note(self, error: sqlite3.Error) -> None:
        log.warning("The vector cache %s could not be used: %s.", self._path, error)
        if error.sqlite_errorcode in _DAMAGE:
            with suppress(OSError):
                self._path.unlink()


def _key(encoder: Encoder, text: str) -> bytes:
    return hashlib.blake2b(f"{encoder.identity}\0{text}".encode(), digest_size=16).digest()
