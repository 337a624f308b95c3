"""Finds the capabilities that are worth weighing for a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from agent_reach_router.ranking.analysis import Document, Query
from agent_reach_router.ranking.bm25 import Mask, Scores, WordIndex
from agent_reach_router.ranking.nearest import VectorIndex
from agent_reach_router.ranking.terms import Field

# How many each encoder and the words put forward, unless more candidates are asked for.
_VECTOR_DEPTH: Final = 12
_WORD_DEPTH: Final = 8


@dataclass(frozen=True, slots=True)
class Shortlist:
    documents: list[Document]
    word_scores: Scores  # a row for each field
    searched: int  # how many capabilities it was chosen from


class Index:
    """Never changed once built, so the next can be built while this one answers."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        if not documents:
            return
        self.words = WordIndex(documents)
        width = documents[0].main_width
        self.main = VectorIndex(documents, slice(width))
        if documents[0].vectors.shape[1] > width:
            self.english = VectorIndex(documents, slice(width, None))


class Search:
    """One request's. `allowed` has a flag for each document, and acts inside every search."""

    def __init__(self, index: Index, query: Query, allowed: Mask, at_least: int = 0) -> None:
        self._index = index
        self._allowed = allowed
        self._searched = int(np.count_nonzero(allowed))
        self._scores: Scores = np.zeros((len(Field), 0))
        self._rows: list[int] = []
        if self._searched:
            self._scores = scores = index.words.scores(query.wording.terms, allowed)
            self._rows += _best(scores[Field.WORDS] + scores[Field.CONCEPTS] / 2, _WORD_DEPTH)
            depth = min(max(at_least, _VECTOR_DEPTH), self._searched)
            self._rows += index.main.nearest(query.main, allowed, depth)

    def shortlist(self, query: Query) -> Shortlist:
        """The English encoder adds to it, once the query has that vector."""
        found = set(self._rows)
        if query.english is not None and found:
            depth = min(_VECTOR_DEPTH, self._searched)
            found.update(self._index.english.nearest(query.english, self._allowed, depth))
        rows = sorted(found)
        documents = [self._index.documents[row] for row in rows]
        return Shortlist(documents, self._scores[:, rows], self._searched)


def _best(scores: Scores, count: int) -> list[int]:
    rows = np.flatnonzero(scores > scores.max() / 4)  # few to sort, and the rest stand no chance
    if len(rows) > count:
        rows = rows[np.argpartition(-scores[rows], count)[:count]]
    best: list[int] = rows.tolist()
    return best
