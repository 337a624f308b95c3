"""Keeps the index in step with the catalog, off the event loop."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Final

from agent_reach_router.catalog import Catalog, Listing
from agent_reach_router.ranking.analysis import Analyser, Document
from agent_reach_router.ranking.index import Index
from agent_reach_router.ranking.profile import Profile

# A thread cannot be cancelled, so it gets little enough at a time for a stop to be prompt.
_CHUNK: Final = 32


class Indexer:
    def __init__(self, catalog: Catalog, analyser: Analyser) -> None:
        self.analyser = analyser
        self.index = Index([])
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

    async def _index(self, names: Sequence[str]) -> None:
        if not names:
            return
        listings = self._catalog.listings
        present = [listings[name] for name in names if name in listings]
        documents = dict(self._documents)
        for name in names:
            documents.pop(name, None)
        for start in range(0, len(present), _CHUNK):
            documents |= await asyncio.to_thread(self._analyse, present[start : start + _CHUNK])
        if any(documents.get(name) is not self._documents.get(name) for name in names):
            # In name order, so that replicas break ties alike.
            self.index = await asyncio.to_thread(Index, [documents[n] for n in sorted(documents)])
            self._documents = documents

    def _analyse(self, listings: Sequence[Listing]) -> dict[str, Document]:
        documents = {}
        for listing in listings:
            profile = Profile.of(listing.capability)
            document = self._documents.get(profile.name)
            if document is None or document.profile != profile:
                document = self.analyser.document(profile)
            documents[profile.name] = document
        return documents
