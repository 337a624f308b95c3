"""Finds the capabilities that are worth weighing for a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import faiss
import numpy as np

from agent_reach_router.ranking.analysis import Document, Query
from agent_reach_router.ranking.bm25 import Mask, Scores, WordIndex

# How many each of vectors and words puts forward, unless more candidates are asked for.
_DEPTH: Final = 16


@dataclass(frozen=True, slots=True)
class Shortlist:
    documents: list[Document]
    word_scores: Scores
    searched: int  # how many capabilities it was chosen from


class Index:
    """Never changed once built, so the next can be built while this one answers."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        if not documents:
            return
        self._words = WordIndex(documents)
        self._vectors = faiss.IndexFlatIP(documents[0].vectors.shape[1])
        self._vectors.add(np.concatenate([each.vectors for each in documents]))
        sizes = [len(each.vectors) for each in documents]
        self._row_of_vector = np.repeat(np.arange(len(documents)), sizes)

    def search(self, query: Query, allowed: Mask, at_least: int = 0) -> Shortlist:
        """`allowed` has a flag for each document, and acts inside both searches."""
        searched = int(np.count_nonzero(allowed))
        if not searched:
            return Shortlist([], np.zeros(0), 0)
        depth = min(max(at_least, _DEPTH), searched)
        scores = self._words.scores(query.terms, allowed)
        matching = np.flatnonzero(scores)
        by_words = matching[np.argsort(-scores[matching], kind="stable")[:_DEPTH]]
        rows = sorted({*self._nearest(query, allowed, depth), *by_words.tolist()})
        return Shortlist([self.documents[row] for row in rows], scores[rows], searched)

    def _nearest(self, query: Query, allowed: Mask, count: int) -> list[int]:
        bitmap = np.packbits(allowed[self._row_of_vector], bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        only_allowed = faiss.SearchParameters()
        only_allowed.sel = selector
        wanted = 4 * count
        while True:  # one capability's examples can fill the places
            _, [found] = self._vectors.search(query.vector[None], wanted, params=only_allowed)
            rows = list(dict.fromkeys(self._row_of_vector[found[found >= 0]].tolist()))
            if len(rows) >= count or wanted >= self._vectors.ntotal:
                return rows[:count]
            wanted *= 8
