"""Keeps the index in step with the catalog, off the event loop."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from typing import Final

from agent_reach.v1.capability_pb2 import Capability
from agent_reach_router.catalog import Catalog
from agent_reach_router.encoding.vector_cache import VectorCache
from agent_reach_router.ranking.analysis import Analyser, Document
from agent_reach_router.ranking.index import Index
from agent_reach_router.ranking.profile import Profile

# A thread cannot be cancelled, so it gets little enough at a time for a stop to be prompt.
_CHUNK: Final = 32


class Indexer:
    def __init__(self, catalog: Catalog, analyser: Analyser, cache: VectorCache) -> None:
        self.index = Index([])
        self._analyser = analyser
        self._cache = cache
        self._catalog = catalog
        self._documents: dict[str, Document] = {}
        self._stale = set(catalog.listings)
        self._working = asyncio.Lock()

    def note(self, names: Collection[str]) -> None:
        self._stale.update(names)

    async def catch_up(self) -> None:
        """Return once `index` holds every change noted before this call."""
        async with self._working:
            names, self._stale = sorted(self._stale), set()
            try:
                await self._index(names)
            except BaseException:
                self._stale.update(names)
                raise

    async def analyse(self, capabilities: Sequence[Capability]) -> dict[str, Document]:
        """Descriptors as they are given, without feedback. The index is left alone."""
        return await self._analyse([(each, ()) for each in capabilities])

    async def _index(self, names: Sequence[str]) -> None:
        if not names:
            return
        listings, feedback = self._catalog.listings, self._catalog.feedback
        present = [(listings[n].capability, feedback.get(n, ())) for n in names if n in listings]
        documents = dict(self._documents)
        for name in names:
            documents.pop(name, None)
        documents |= await self._analyse(present)
        if any(documents.get(name) is not self._documents.get(name) for name in names):
            # In name order, so that replicas break ties alike.
            self.index = await asyncio.to_thread(Index, [documents[n] for n in sorted(documents)])
            self._documents = documents

    async def _analyse(
        self, sources: Sequence[tuple[Capability, Sequence[str]]]
    ) -> dict[str, Document]:
        documents: dict[str, Document] = {}
        for start in range(0, len(sources), _CHUNK):
            profiles = (Profile.of(*source) for source in sources[start : start + _CHUNK])
            documents |= await asyncio.to_thread(self._documents_for, profiles)
        return documents

    def _documents_for(self, profiles: Iterator[Profile]) -> dict[str, Document]:
        documents, changed = [], []
        for profile in profiles:
            if (known := self._documents.get(profile.name)) and known.profile == profile:
                documents.append(known)
            else:
                changed.append(profile)
        if changed:
            documents += self._analyser.documents(changed, self._cache.documents)
        return {each.profile.name: each for each in documents}
