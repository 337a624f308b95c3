"""Orders a shortlist."""

from collections.abc import Callable
from typing import Final

import numpy as np

from agent_reach_router.ranking.analysis import Query
from agent_reach_router.ranking.confidence import Weights
from agent_reach_router.ranking.decision import Ranked
from agent_reach_router.ranking.index import Shortlist

# What is left of a write's odds when the request only asks to look. It is chosen, not fitted:
# the public sets do not say which of their tools are writes.
_UNASKED_WRITE_ODDS: Final = 0.02


def rank(
    query: Query, shortlist: Shortlist, weights: Weights, is_read: Callable[[str], bool]
) -> list[Ranked]:
    """Best first. The confidences add up to the chance that the request means any of them."""
    if not shortlist.documents:
        return []
    names = [each.profile.name for each in shortlist.documents]
    reads = [is_read(name) for name in names]
    confidences = weights.confidences(query, shortlist)
    if query.only_looks:
        none = 1 - confidences.sum()
        confidences = np.where(reads, confidences, confidences * _UNASKED_WRITE_ODDS)
        confidences /= confidences.sum() + none
    ranked = map(Ranked, names, confidences.tolist(), reads)
    return sorted(ranked, key=lambda each: (-each.confidence, each.name))
