"""Memory management for a process that runs nothing but the mesh."""

import ctypes
import gc
from typing import Final

_ALLOCATIONS_BETWEEN_COLLECTIONS: Final = 20_000


def tune_collector() -> None:
    """Calls leave almost no cycles, so the default of every 700 objects only costs time."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def release_free_memory() -> None:
    """glibc keeps what a large catalog change needed for a moment, unless it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
