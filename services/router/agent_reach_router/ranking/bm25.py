"""Retrieval by words."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from agent_reach_router.ranking.analysis import Document, Terms

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

_SATURATION: Final = 1.2  # BM25's k1
_LENGTH_EFFECT: Final = 0.6  # BM25's b
# A fixed length rather than the catalog's mean, so that a score means the same in every catalog.
_USUAL_LENGTH: Final = 25
# Counted beside the real ones. Otherwise no word could be rare in a catalog of one.
_UNSEEN_DOCUMENTS: Final = 30


class WordIndex:
    def __init__(self, documents: Sequence[Document]) -> None:
        rows = np.repeat(np.arange(len(documents)), [len(each.terms) for each in documents])
        terms = np.concatenate([each.terms for each in documents])
        counts = np.concatenate([each.counts for each in documents])
        lengths = np.bincount(rows, counts)[rows] / _USUAL_LENGTH
        damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths)
        order = np.argsort(terms)
        self._terms = terms[order]
        self._rows = rows[order].astype(np.int32)
        self._strengths = (counts / (counts + damping))[order].astype(np.float32)

    def scores(self, terms: Terms, allowed: Mask) -> Scores:
        """Each word adds up to 1. Documents that are not allowed affect no score."""
        total = np.count_nonzero(allowed) + _UNSEEN_DOCUMENTS
        scores = np.zeros(len(allowed))
        starts = np.searchsorted(self._terms, terms, side="left")
        ends = np.searchsorted(self._terms, terms, side="right")
        known = ends > starts
        for start, end in zip(starts[known], ends[known], strict=True):
            rows = self._rows[start:end]
            if holders := np.count_nonzero(allowed[rows]):
                rarity = math.log(total / holders) / math.log(total)
                scores[rows] += rarity * self._strengths[start:end]
        return scores * allowed
