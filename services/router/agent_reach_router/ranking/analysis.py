"""Capabilities and requests as vectors and words. This is the slow part of indexing and routing."""

import tomllib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_reach_router.encoding.encoder import Encoder, Vectors
from agent_reach_router.ranking.actions import only_looks
from agent_reach_router.ranking.profile import Profile
from agent_reach_router.ranking.resources import data_text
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
    chance_similarity: float  # how near it comes to texts on other subjects
    only_looks: bool


class Analyser:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        styles = tomllib.loads(data_text("reference.toml"))
        groups = [encoder.documents(texts) for texts in styles.values()]
        self._styles, _ = np.linalg.qr(np.column_stack([each.mean(axis=0) for each in groups]))
        self._reference = self._subject(np.concatenate(groups))

    def document(self, profile: Profile) -> Document:
        texts = [profile.summary, *profile.examples]
        vectors = self._subject(self._encoder.documents(texts))
        mean_length = float(np.linalg.norm(vectors.mean(axis=0)))
        terms, counts = np.unique(_terms(" ".join([profile.title, *texts])), return_counts=True)
        title_terms = frozenset(_terms(profile.title).tolist())
        return Document(profile, vectors, mean_length, terms, counts, title_terms)

    def query(self, text: str) -> Query:
        vector = self._subject(self._encoder.query(text))
        # The nearest is left out, since it may be on the request's own subject.
        chance = float(np.sort(self._reference @ vector)[-6:-1].mean())
        return Query(vector, np.unique(_terms(text)), chance, only_looks(text))

    def _subject(self, vectors: Vectors) -> Vectors:
        """Take out language and style, or any two short Chinese requests would seem alike."""
        moved = vectors - vectors @ self._styles @ self._styles.T
        unit: Vectors = moved / np.linalg.norm(moved, axis=-1, keepdims=True)
        return unit


def _terms(text: str) -> Terms:
    return np.array([hash(word) for word in words_of(text)], dtype=np.int64)
