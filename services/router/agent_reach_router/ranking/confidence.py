"""Sums the signals, and turns the sums into probabilities."""

from typing import Self

import msgspec
import numpy as np

from agent_reach_router.ranking.bm25 import Scores
from agent_reach_router.ranking.resources import data_text
from agent_reach_router.ranking.signals import Signals


class Bar(msgspec.Struct, frozen=True):
    confidence: float
    lead: float  # over the runner-up


class Weights(msgspec.Struct, frozen=True):
    """By signal name, and what a MATCH needs. `scripts/fit_router.py` fits them."""

    capability: dict[str, float]
    none: dict[str, float]
    read_bar: Bar
    write_bar: Bar

    @classmethod
    def shipped(cls) -> Self:
        return msgspec.json.decode(data_text("weights.json"), type=cls)

    def confidences(self, evidence: Signals, doubt: dict[str, float]) -> Scores:
        """The capabilities compete with "none of these", so being the only one is no evidence."""
        weights = np.array([self.capability[name] for name in evidence])
        scores = weights @ np.array(list(evidence.values()))
        none = sum(self.none[name] * value for name, value in doubt.items())
        confidences: Scores = np.exp(scores - np.logaddexp.reduce(scores, initial=none))
        return confidences
