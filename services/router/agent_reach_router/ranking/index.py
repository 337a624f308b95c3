"""Finds the capabilities that are worth weighing for a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import faiss
import numpy as np

from agent_reach_router.encoding.encoder import Vectors
from agent_reach_router.ranking.analysis import Document, Query
from agent_reach_router.ranking.bm25 import Mask, Scores, WordIndex
from agent_reach_router.ranking.terms import Field

# How many each of vectors and words puts forward, unless more candidates are asked for.
_VECTOR_DEPTH: Final = 16
_WORD_DEPTH: Final = 8
# A component of a unit vector rarely strays further than this many standard deviations.
_RANGE: Final = 6
_BLOCK: Final = 2048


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
        self._words = WordIndex(documents)
        width = documents[0].vectors.shape[1]
        # A byte for each component is enough to shortlist with, and a quarter as much to read.
        self._vectors = faiss.IndexScalarQuantizer(
            width, faiss.ScalarQuantizer.QT_8bit_direct_signed, faiss.METRIC_INNER_PRODUCT
        )
        self._scale = 127 * width**0.5 / _RANGE
        for start in range(0, len(documents), _BLOCK):
            block = [each.vectors for each in documents[start : start + _BLOCK]]
            codes = self._bytes(np.concatenate(block, dtype=np.float32)) + 128
            self._vectors.add_sa_codes(codes.astype(np.uint8))
        sizes = [len(each.vectors) for each in documents]
        self._row_of_vector = np.repeat(np.arange(len(documents)), sizes)

    def search(self, query: Query, allowed: Mask, at_least: int = 0) -> Shortlist:
        """`allowed` has a flag for each document, and acts inside both searches."""
        searched = int(np.count_nonzero(allowed))
        if not searched:
            return Shortlist([], np.zeros((len(Field), 0)), 0)
        scores = self._words.scores(query.wording.terms, allowed)
        by_words = _best(scores[Field.WORDS] + scores[Field.CONCEPTS] / 2, _WORD_DEPTH)
        vector = np.zeros(self._vectors.d, dtype=np.float32)
        vector[: len(query.main)] = query.main
        if query.english is not None:
            vector[len(query.main) :] = query.english
        depth = min(max(at_least, _VECTOR_DEPTH), searched)
        rows = sorted({*self.nearest(vector, allowed, depth), *by_words})
        return Shortlist([self.documents[row] for row in rows], scores[:, rows], searched)

    def nearest(self, vector: Vectors, allowed: Mask, count: int) -> list[int]:
        only_allowed = faiss.SearchParameters()
        if not allowed.all():
            bitmap = np.packbits(allowed[self._row_of_vector], bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            only_allowed.sel = selector
        # Otherwise its idle threads spin on the cores that the encoders need.
        faiss.omp_set_num_threads(1)
        wanted = 2 * count
        while True:  # one capability's examples can fill the places
            _, [found] = self._vectors.search(
                self._bytes(vector[None]), wanted, params=only_allowed
            )
            rows = list(dict.fromkeys(self._row_of_vector[found[found >= 0]].tolist()))
            if len(rows) >= count or found[-1] < 0:
                return rows[:count]
            wanted *= 8

    def _bytes(self, vectors: Vectors) -> Vectors:
        scaled: Vectors = np.rint(vectors * self._scale).clip(-127, 127)
        return scaled


def _best(scores: Scores, count: int) -> list[int]:
    rows = np.flatnonzero(scores > scores.max() / 4)  # few to sort, and the rest stand no chance
    if len(rows) > count:
        rows = rows[np.argpartition(-scores[rows], count)[:count]]
    best: list[int] = rows.tolist()
    return best
