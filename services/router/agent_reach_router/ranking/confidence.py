"""Sums the signals, and turns the sums into probabilities."""

from typing import Self

import msgspec
import numpy as np

from agent_reach_router.ranking.analysis import Query
from agent_reach_router.ranking.bm25 import Scores
from agent_reach_router.ranking.index import Shortlist
from agent_reach_router.ranking.resources import data_text
from agent_reach_router.ranking.signals import signals_against, signals_for


class Weights(msgspec.Struct, frozen=True):
    """By signal name. `scripts/fit_router.py` fits them."""

    capability: dict[str, float]
    none: dict[str, float]

    @classmethod
    def shipped(cls) -> Self:
        return msgspec.json.decode(data_text("weights.json"), type=cls)

    def confidences(self, query: Query, shortlist: Shortlist) -> Scores:
        """The capabilities compete with "none of these", so being the only one is no evidence."""
        evidence, doubt = signals_for(query, shortlist), signals_against(query, shortlist)
        scores = np.sum([self.capability[name] * evidence[name] for name in evidence], axis=0)
        none = sum(self.none[name] * doubt[name] for name in doubt)
        confidences: Scores = np.exp(scores - np.logaddexp.reduce(scores, initial=none))
        return confidences
