"""Searches for lookalikes a little at a time, so that routes go on and a caller can give up."""

import asyncio
from collections.abc import Sequence
from typing import Final

from agent_reach_router.ranking.analysis import Document
from agent_reach_router.ranking.bm25 import Mask
from agent_reach_router.ranking.index import Index
from agent_reach_router.ranking.lookalikes import Pair, lookalikes

_CHUNK: Final = 32
_MAX_PAIRS: Final = 1000


async def compare(documents: Sequence[Document], *searches: tuple[Index, Mask]) -> list[Pair]:
    """Most alike first, and each pair once."""
    pairs: dict[tuple[str, str], Pair] = {}
    for index, allowed in searches:
        for start in range(0, len(documents), _CHUNK):
            chunk = documents[start : start + _CHUNK]
            for pair in await asyncio.to_thread(lookalikes, chunk, index, allowed):
                pairs.setdefault((pair.first, pair.second), pair)
    return sorted(pairs.values(), key=lambda pair: (-pair.similarity, pair))[:_MAX_PAIRS]
