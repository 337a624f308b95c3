"""Retrieval by words."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from agent_reach_router.ranking.analysis import Document
from agent_reach_router.ranking.terms import Field, Terms, fields_of

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

_SATURATION: Final = 1.2  # BM25's k1
_LENGTH_EFFECT: Final = 0.6  # BM25's b
# Fixed lengths rather than the catalog's means, so that a score means the same in every catalog.
_USUAL_LENGTHS: Final = {
    Field.WORDS: 25,
    Field.CONCEPTS: 12,
    Field.QUALIFIERS: 12,
    Field.VERB_CONCEPTS: 3,
    Field.PAIRS: 25,
    Field.CHARACTERS: 25,
    Field.PARAMETERS: 6,
    Field.TITLE: 2,
    Field.TITLE_CONCEPTS: 2,
}
# Counted beside the real ones. Otherwise no word could be rare in a catalog of one.
_UNSEEN_DOCUMENTS: Final = 30
_BLOCK: Final = 4096


class WordIndex:
    def __init__(self, documents: Sequence[Document]) -> None:
        sizes = [len(each.terms) for each in documents]
        terms = np.concatenate([each.terms for each in documents])
        order = np.argsort(terms)
        self._rows = np.repeat(np.arange(len(documents), dtype=np.int32), sizes)[order]
        blocks = range(0, len(documents), _BLOCK)  # keeps the temporary arrays small
        strengths = [_strengths(documents[start : start + _BLOCK]) for start in blocks]
        self._strengths = np.concatenate(strengths)[order]
        del order
        terms.sort()
        starts = np.flatnonzero(np.r_[True, terms[1:] != terms[:-1]][: len(terms)])
        # A last term that is greater than any other spares every search a test of its bounds.
        self._terms = np.append(terms[starts], np.iinfo(np.int64).max)
        self._starts = np.append(starts, len(terms))

    def scores(self, terms: Terms, allowed: Mask) -> Scores:
        """A row for each field. A term adds up to 1; documents not allowed affect no score."""
        places = self._terms.searchsorted(terms)
        places = places[self._terms[places] == terms]
        if not len(places):
            return np.zeros((len(Field), len(allowed)))
        starts = self._starts[places]
        sizes = self._starts[places + 1] - starts
        offsets = sizes.cumsum() - sizes
        postings = np.arange(sizes.sum()) + (starts - offsets).repeat(sizes)
        rows = self._rows[postings]
        counted = allowed[rows]
        holders = np.add.reduceat(counted, offsets, dtype=np.int64)
        total = np.count_nonzero(allowed) + _UNSEEN_DOCUMENTS
        rarity = 1 - np.log(np.maximum(holders, 1)) / math.log(total)
        cells = (fields_of(self._terms[places]) * len(allowed)).repeat(sizes) + rows
        gains = rarity.repeat(sizes) * self._strengths[postings] * counted
        scores = np.bincount(cells, gains, minlength=len(Field) * len(allowed))
        return scores.reshape(len(Field), -1).astype(np.float64, copy=False)


def _strengths(documents: Sequence[Document]) -> NDArray[np.float32]:
    rows = np.repeat(np.arange(len(documents)), [len(each.terms) for each in documents])
    fields = fields_of(np.concatenate([each.terms for each in documents]))
    counts = np.concatenate([each.counts for each in documents])
    cells = rows * len(Field) + fields
    usual = np.array([_USUAL_LENGTHS[field] for field in Field])
    lengths = np.bincount(cells, counts)[cells] / usual[fields]
    damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths)
    strengths: NDArray[np.float32] = (counts / (counts + damping)).astype(np.float32)
    return strengths
