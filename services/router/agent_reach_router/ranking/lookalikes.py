"""Pairs of capabilities that requests will hardly tell apart."""

from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

import numpy as np

from agent_reach_router.ranking.analysis import Document
from agent_reach_router.ranking.bm25 import Mask
from agent_reach_router.ranking.decision import similarity
from agent_reach_router.ranking.index import Index

_ALIKE: Final = 0.85
_SAME_EXAMPLE: Final = 0.97
_NEIGHBOURS: Final = 3


class Pair(NamedTuple):
    first: str
    second: str
    similarity: float
    reason: str


def lookalikes(documents: Iterable[Document], index: Index, allowed: Mask) -> list[Pair]:
    """For each of the documents, those in the index that it is too like."""
    return [pair for each in documents for pair in _pairs_of(each, index, allowed)]


def _pairs_of(document: Document, index: Index, allowed: Mask) -> Iterator[Pair]:
    if not allowed.any():
        return
    vectors = document.vectors[:, : document.main_width].astype(np.float32)
    rows = {row for each in vectors for row in index.main.nearest(each, allowed, _NEIGHBOURS + 1)}
    others = [index.documents[row] for row in sorted(rows)]
    pairs = [
        _compare(document, each) for each in others if each.profile.name != document.profile.name
    ]
    yield from sorted(filter(None, pairs), key=lambda pair: -pair.similarity)[:_NEIGHBOURS]


def _compare(one: Document, other: Document) -> Pair | None:
    first, second = sorted([one.profile.name, other.profile.name])
    if one.profile.examples and other.profile.examples:
        cosines = _unit_examples(one) @ _unit_examples(other).T
        if (nearest := float(cosines.max())) >= _SAME_EXAMPLE:
            example = one.profile.examples[int(cosines.max(axis=1).argmax())]
            reason = f'Both have the example "{example[:200]}", or one like it. Keep it for one.'
            return Pair(first, second, min(nearest, 1), reason)
    are_opposed = one.action and other.action and not one.action & other.action
    if are_opposed or (alike := similarity(one, other)) < _ALIKE:
        return None
    reason = "Their descriptions say nearly the same. Say how they differ, and give each examples."
    return Pair(first, second, min(alike, 1), reason)


def _unit_examples(document: Document) -> np.ndarray:
    vectors = document.vectors[1:].astype(np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
