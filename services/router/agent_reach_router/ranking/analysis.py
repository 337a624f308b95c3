"""Capabilities and requests as vectors and words. This is the slow part of indexing and routing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_reach_router.encoding.encoder import Encoder, Vectors
from agent_reach_router.ranking.actions import only_looks
from agent_reach_router.ranking.profile import Profile
from agent_reach_router.ranking.resources import data_lines
from agent_reach_router.ranking.words import words_of

# Words are kept as their hashes: there is no vocabulary to maintain, and none leaves the process.
Terms = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Document:
    profile: Profile
    vectors: Vectors  # the summary's, then each example's
    mean_length: float  # of the mean of `vectors`
    terms: Terms
    counts: NDArray[np.int64]
    title_terms: frozenset[int]


@dataclass(frozen=True, slots=True)
class Query:
    vector: Vectors
    terms: Terms
    chance_similarity: float  # its mean similarity to capabilities that it does not mean
    only_looks: bool


class Analyser:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        reference = encoder.documents(data_lines("reference_capabilities.txt"))
        self._centre: Vectors = reference.mean(axis=0)
        self._reference = self._centred(reference)

    def document(self, profile: Profile) -> Document:
        texts = [profile.summary, *profile.examples]
        vectors = self._centred(self._encoder.documents(texts))
        mean_length = float(np.linalg.norm(vectors.mean(axis=0)))
        terms, counts = np.unique(_terms(" ".join([profile.title, *texts])), return_counts=True)
        title_terms = frozenset(_terms(profile.title).tolist())
        return Document(profile, vectors, mean_length, terms, counts, title_terms)

    def query(self, text: str) -> Query:
        vector = self._centred(self._encoder.query(text))
        chance = float(np.sort(self._reference @ vector)[-6:-1].mean())
        return Query(vector, np.unique(_terms(text)), chance, only_looks(text))

    def _centred(self, vectors: Vectors) -> Vectors:
        """Take out what all texts share, so that unrelated ones score near 0 with any model."""
        moved = vectors - self._centre
        centred: Vectors = moved / np.linalg.norm(moved, axis=-1, keepdims=True)
        return centred


def _terms(text: str) -> Terms:
    return np.array([hash(word) for word in words_of(text)], dtype=np.int64)
