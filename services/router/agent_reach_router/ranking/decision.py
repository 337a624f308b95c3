"""MATCH, AMBIGUOUS or NO_ROUTE."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

from agent_reach.v1.router_pb2 import (
    DECISION_AMBIGUOUS,
    DECISION_MATCH,
    DECISION_NO_ROUTE,
    Decision,
)
from agent_reach_router.ranking.actions import Action
from agent_reach_router.ranking.analysis import Document, Wording
from agent_reach_router.ranking.confidence import Weights
from agent_reach_router.ranking.ranker import Ranked
from agent_reach_router.ranking.signals import actions_of, is_declined
from agent_reach_router.ranking.terms import Field, fields_of

# Below this chance that one of the leaders is meant, they are not worth asking about.
_PLAUSIBLE: Final = 0.35
_LEADERS: Final = 5
_SURE: Final = 0.65
# A brief request tells capabilities that are this alike apart by its words, or not at all.
_SIBLING_SIMILARITY: Final = 0.45
_BRIEF: Final = 5  # words
# With no verb to go by, a read that has this share of its confidence stops a write.
_READ_RIVAL: Final = 0.03


class Verdict(NamedTuple):
    decision: Decision.ValueType
    reason: str


def decide(wording: Wording, ranked: Sequence[Ranked], weights: Weights) -> Verdict:
    """`ranked` is the whole shortlist, best first, so that `top_k` cannot hide a rival."""
    level = [each for each in ranked[_LEADERS:] if each.confidence >= ranked[0].confidence / 2]
    if sum(each.confidence for each in [*ranked[:_LEADERS], *level]) < _PLAUSIBLE:
        return Verdict(DECISION_NO_ROUTE, "No capability that the caller may call fits.")
    best = ranked[0]
    bar = weights.read_bar if best.read_only else weights.write_bar
    lead = best.confidence - (ranked[1].confidence if len(ranked) > 1 else 0)
    standing = (
        f"{best.name} has a confidence of {best.confidence:.2f} and a lead of {lead:.2f}; a "
        f"{'read' if best.read_only else 'write'} needs {bar.confidence:.2f} and {bar.lead:.2f}."
    )
    if reason := objection(wording, ranked):
        return Verdict(DECISION_AMBIGUOUS, reason)
    is_clear = best.confidence >= bar.confidence and lead >= bar.lead
    return Verdict(DECISION_MATCH if is_clear else DECISION_AMBIGUOUS, standing)


def is_settled(verdict: Verdict, ranked: Sequence[Ranked]) -> bool:
    """Whether the main encoder's ranking stands, with no second opinion from the English one."""
    is_match = verdict.decision == DECISION_MATCH
    return is_match and ranked[0].read_only and ranked[0].confidence >= _SURE


def objection(wording: Wording, ranked: Sequence[Ranked]) -> str:
    """Why the first is no MATCH however confident the ranking is, if there is a reason."""
    best, asked = ranked[0], wording.intent.action
    if not best.read_only and (asked == Action.LOOK or wording.intent.only_mentions):
        return f"The request only asks to look, and {best.name} is a write."
    if not best.read_only and not asked:
        floor = best.confidence * _READ_RIVAL
        if read := next((r for r in ranked if r.read_only and r.confidence >= floor), None):
            return f"The request names no change, and may mean the read {read.name}."
    if not best.read_only and is_declined(wording, best.document):
        return f"The request says not to do what {best.name} does."
    if not best.read_only and _is_other_subject(wording, best.document):
        return f"The request is about something that {best.name}, a write, does not mention."
    # In a long request for a read, the first verb is often background: "to lower my bills, ...".
    is_brief = wording.word_count <= _BRIEF
    if (is_brief or not best.read_only) and _is_other_action(asked, best):
        return f"The request asks to {str(asked.name).lower()}, which {best.name} does not do."
    for rival in ranked[1:_LEADERS] if is_brief else ():
        if _is_as_good(wording, best, rival):
            return f"Nothing in the request tells {best.name} from {rival.name}."
    return ""


def _is_other_subject(wording: Wording, document: Document) -> bool:
    """The request names a thing that the thesaurus knows, and at most a verb is in common."""
    fields = fields_of(np.intersect1d(wording.terms, document.terms, assume_unique=True)).tolist()
    has_other_words = fields.count(Field.WORDS) > fields.count(Field.VERB_CONCEPTS)
    return wording.concept_count > 0 and Field.CONCEPTS not in fields and not has_other_words


def _is_other_action(asked: Action, best: Ranked) -> bool:
    offered = actions_of(best.document, best.read_only)
    if offered & asked:
        return False
    if asked in (Action.UPDATE, Action.DELETE):
        return offered in (Action.LOOK, Action.CREATE, Action.UPDATE, Action.DELETE) or (
            not best.read_only and bool(offered & Action.CREATE)
        )
    return asked == Action.CREATE and offered == Action.DELETE


def _is_as_good(wording: Wording, best: Ranked, rival: Ranked) -> bool:
    if rival.read_only != best.read_only:
        return False
    if (
        best.document.action != rival.document.action
        and wording.intent.action & best.document.action
    ):
        return False
    if similarity(best.document, rival.document) < _SIBLING_SIMILARITY:
        return False
    if given := wording.payload_fields:
        misfits = [each.document.profile.parameters.misfit(given) for each in (best, rival)]
        if misfits[0] < misfits[1]:
            return False
    fields = fields_of(wording.terms)
    telling = (fields <= Field.VERB_CONCEPTS) | (fields == Field.TITLE_CONCEPTS)
    shared = set(wording.terms[telling].tolist()).intersection(best.document.terms.tolist())
    return bool(shared) and shared.issubset(rival.document.terms.tolist())


def similarity(first: Document, second: Document) -> float:
    """The cosine of their descriptions."""
    one, other = first.vectors[0].astype(np.float32), second.vectors[0].astype(np.float32)
    return float(one @ other / np.sqrt((one @ one) * (other @ other)))
