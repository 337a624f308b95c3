"""Orders a shortlist."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Final, NamedTuple, Self

import numpy as np

from agent_reach_router.ranking.analysis import Document, Query
from agent_reach_router.ranking.confidence import Weights
from agent_reach_router.ranking.index import Shortlist
from agent_reach_router.ranking.signals import Signals, signals_against, signals_for

CROSS_ENCODED: Final = 5  # how many of the best a cross-encoder reads


class Ranked(NamedTuple):
    document: Document
    confidence: float
    read_only: bool
    place: int  # in the evidence

    @property
    def name(self) -> str:
        return self.document.profile.name


@dataclass(frozen=True, slots=True)
class Evidence:
    query: Query
    documents: list[Document]
    reads: list[bool]
    signals: Signals
    doubt: dict[str, float]

    @classmethod
    def of(cls, query: Query, shortlist: Shortlist, is_read: Callable[[str], bool]) -> Self:
        reads = [is_read(each.profile.name) for each in shortlist.documents]
        if not reads:
            return cls(query, [], [], {}, {})
        signals = signals_for(query, shortlist, reads)
        doubt = signals_against(query, shortlist, signals)
        return cls(query, shortlist.documents, reads, signals, doubt)

    def ranked(self, weights: Weights) -> list[Ranked]:
        """Best first. The confidences add up to the chance that the request means any of them."""
        if not self.documents:
            return []
        confidences = weights.confidences(self.signals, self.doubt).tolist()
        ranked = map(Ranked, self.documents, confidences, self.reads, range(len(self.reads)))
        return sorted(ranked, key=lambda each: -each.confidence)  # ties stay in name order

    def cross_encoded(self, leaders: Sequence[Ranked], logits: Sequence[float]) -> Self:
        """Logits count against their mean by confidence, as each model has a zero of its own."""
        shares = np.array([each.confidence for each in leaders]) + 1e-12
        relative = np.array(logits) - np.average(logits, weights=shares)
        signal = np.full(len(self.documents), relative.min())
        signal[[each.place for each in leaders]] = relative
        return replace(self, signals=self.signals | {"cross_encoder": signal})
