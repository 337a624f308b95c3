"""Retrieval by one encoder's vectors."""

from collections.abc import Sequence
from typing import Final

import faiss
import numpy as np

from agent_reach_router.encoding.encoder import Vectors
from agent_reach_router.ranking.analysis import Document
from agent_reach_router.ranking.bm25 import Mask

# A component of a unit vector rarely strays further than this many standard deviations.
_RANGE: Final = 5
_BLOCK: Final = 2048


class VectorIndex:
    def __init__(self, documents: Sequence[Document], columns: slice) -> None:
        """`columns` are that encoder's part of a document's vectors."""
        width = documents[0].vectors[:, columns].shape[1]
        # A byte for each component is enough to shortlist with, and a quarter as much to read.
        self._codes = faiss.IndexScalarQuantizer(
            width, faiss.ScalarQuantizer.QT_8bit_direct_signed, faiss.METRIC_INNER_PRODUCT
        )
        self._scale = 127 * width**0.5 / _RANGE
        for start in range(0, len(documents), _BLOCK):
            block = [each.vectors[:, columns] for each in documents[start : start + _BLOCK]]
            codes = self._bytes(np.concatenate(block, dtype=np.float32)) + 128
            self._codes.add_sa_codes(codes.astype(np.uint8))
        sizes = [len(each.vectors) for each in documents]
        self._row_of_vector = np.repeat(np.arange(len(documents)), sizes)

    def nearest(self, vector: Vectors, allowed: Mask, count: int) -> list[int]:
        only_allowed = None
        if not allowed.all():
            bitmap = np.packbits(allowed[self._row_of_vector], bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            only_allowed = faiss.SearchParameters()
            only_allowed.sel = selector
        # Otherwise its idle threads spin on the cores that the encoders need.
        faiss.omp_set_num_threads(1)
        wanted = 2 * count
        while True:  # one capability's examples can fill the places
            _, [found] = self._codes.search(self._bytes(vector[None]), wanted, params=only_allowed)
            rows = list(dict.fromkeys(self._row_of_vector[found[found >= 0]].tolist()))
            if len(rows) >= count or found[-1] < 0:
                return rows[:count]
            wanted *= 8

    def _bytes(self, vectors: Vectors) -> Vectors:
        scaled: Vectors = np.rint(vectors * self._scale).clip(-127, 127)
        return scaled
