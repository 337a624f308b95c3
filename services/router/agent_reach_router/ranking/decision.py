"""MATCH, AMBIGUOUS or NO_ROUTE."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from agent_reach.v1.router_pb2 import (
    DECISION_AMBIGUOUS,
    DECISION_MATCH,
    DECISION_NO_ROUTE,
    Decision,
)


@dataclass(frozen=True, slots=True)
class Ranked:
    name: str
    confidence: float
    read_only: bool


@dataclass(frozen=True, slots=True)
class Bar:
    confidence: float
    lead: float  # over the runner-up


READ_BAR: Final = Bar(confidence=0.65, lead=0.45)
WRITE_BAR: Final = Bar(confidence=0.8, lead=0.7)
# Below this chance that one of the leaders is meant, they are not worth asking about.
_PLAUSIBLE: Final = 0.35
_LEADERS: Final = 5


def decide(ranked: Sequence[Ranked], *, only_looks: bool) -> Decision.ValueType:
    """`ranked` is the whole shortlist, best first, so that `top_k` cannot hide a rival."""
    if sum(each.confidence for each in ranked[:_LEADERS]) < _PLAUSIBLE:
        return DECISION_NO_ROUTE
    best = ranked[0]
    if only_looks and not best.read_only:
        return DECISION_AMBIGUOUS
    bar = READ_BAR if best.read_only else WRITE_BAR
    lead = best.confidence - (ranked[1].confidence if len(ranked) > 1 else 0)
    is_clear = best.confidence >= bar.confidence and lead >= bar.lead
    return DECISION_MATCH if is_clear else DECISION_AMBIGUOUS
