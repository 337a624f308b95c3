"""The evidence that is weighed. A new signal is one line here, and a new run of the fit."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from agent_reach_router.ranking.actions import Action
from agent_reach_router.ranking.analysis import Document, Query, Wording
from agent_reach_router.ranking.bm25 import Scores
from agent_reach_router.ranking.index import Shortlist
from agent_reach_router.ranking.terms import Field

Signals = dict[str, Scores]

_CROWD: Final = 4
_SHORT: Final = 4  # words
_LOOK: Final = int(Action.LOOK)
_ALTER: Final = int(Action.UPDATE | Action.DELETE)


def signals_for(query: Query, shortlist: Shortlist, reads: Sequence[bool]) -> Signals:
    """The evidence for each capability on the shortlist. `reads` says which are read_only."""
    documents = shortlist.documents
    meaning, words = _meaning(query, documents), _words(query.wording, shortlist.word_scores)
    # The more capabilities there are, the finer the differences that decide.
    size = math.log(shortlist.searched) / 5
    return (
        meaning
        | words
        | {"meaning_by_size": meaning["meaning"] * size, "words_by_size": words["words"] * size}
        | _actions(query.wording, documents, reads)
        | _parameters(query.wording, documents)
    )


def signals_against(query: Query, shortlist: Shortlist, evidence: Signals) -> dict[str, float]:
    """The evidence that the request means none of them."""
    wording, chance = query.wording, query.chance_similarity
    meanings = (evidence["meaning"] + evidence["english_meaning"]) / 2
    return {
        "base": 1.0,
        "catalog_size": math.log(shortlist.searched),
        "chance_similarity": chance,
        # The capability that is meant stands out from the next few.
        "crowd_meaning": _crowd(meanings, chance),
        "crowd_words": _crowd(evidence["words"], 0),
        "request_length": math.log1p(wording.word_count),
        "not_english": float(not wording.in_english),
    }


def _crowd(values: Scores, filler: float) -> float:
    runners_up: list[float] = sorted(values.tolist(), reverse=True)[1 : _CROWD + 1]
    return (sum(runners_up) + filler * (_CROWD - len(runners_up))) / _CROWD


def _meaning(query: Query, documents: Sequence[Document]) -> Signals:
    width = len(query.main) if query.english is None else None  # widening them is slow
    vectors = np.concatenate([each.vectors[:, :width] for each in documents], dtype=np.float32)
    in_english = np.array([flag for each in documents for flag in each.in_english])
    sizes = np.array([len(each.in_english) for each in documents])
    starts = sizes.cumsum() - sizes
    main = (vectors[:, : len(query.main)] @ query.main).astype(np.float64)
    lengths = np.array([each.sum_lengths for each in documents]).T
    meaning = np.add.reduceat(main, starts) / lengths[0]
    # Where the English encoder has no say, the main one counts twice.
    second, english_meaning = main, meaning
    if query.english is not None:
        cosines = vectors[:, len(query.main) :] @ query.english
        second = np.where(in_english, cosines, main)
        sums = np.add.reduceat(cosines, starts)
        english_meaning = np.divide(sums, lengths[1], out=meaning.copy(), where=lengths[1] > 0)
    both = (main + second) / 2
    foreign = ~np.logical_or.reduceat(in_english == query.wording.in_english, starts)
    return {
        "meaning": meaning,
        "english_meaning": english_meaning,
        "description": both[starts],
        "nearest_text": np.maximum.reduceat(both, starts),
        "examples": 1 - 1 / sizes,  # offsets the head start that more texts give
        "other_language": foreign * 1.0,
    }


def _words(wording: Wording, scores: Scores) -> Signals:
    damped = np.log1p(scores)
    # A long English request has its own words to match, and its synonyms are mostly by the way.
    need = min(1, _SHORT / max(wording.word_count, 1)) ** 3 if wording.in_english else 1
    on_subject = (scores[Field.CONCEPTS] > 0) | (wording.concept_count == 0)
    synonyms = scores[Field.CONCEPTS] + scores[Field.QUALIFIERS] * on_subject
    return {
        "words": scores[Field.WORDS],
        "word_pairs": damped[Field.PAIRS],
        "characters": damped[Field.CHARACTERS],
        "parameter_words": damped[Field.PARAMETERS],
        "synonyms": np.log1p(synonyms) * need,
        "name_synonyms": damped[Field.TITLE_CONCEPTS] * need * on_subject,
        "verb_synonyms": damped[Field.VERB_CONCEPTS] * need,
        # The right verb is not enough: "cancel my loan" is not for what cancels a transfer.
        "other_subject": ~on_subject * float(need),
    }


def actions_of(document: Document, read_only: bool) -> int:
    """What requests for it may ask. A write never counts as looking, whatever it says."""
    stated = int(document.action) | int(document.example_actions)
    return (stated or _LOOK) if read_only else stated & ~_LOOK


def _actions(wording: Wording, documents: Sequence[Document], reads: Sequence[bool]) -> Signals:
    asked = int(wording.intent.action)
    offered = np.array(list(map(actions_of, documents, reads)))
    same, is_write = offered & asked > 0, ~np.array(reads)
    other = ~same & (offered > 0)
    brevity = _SHORT / (_SHORT + wording.word_count)  # one verb says less of a long request
    return {
        "other_action": other * (asked > _LOOK) * brevity,
        "cannot_alter": ~same * (asked & _ALTER > 0) * brevity,
        "unasked_write": is_write * float(asked == _LOOK),
        "declined": np.array([is_declined(wording, each) for each in documents]) * is_write * 1.0,
    }


def is_declined(wording: Wording, document: Document) -> bool:
    """Whether the request negates a verb in its name."""
    terms = wording.declined_terms
    return bool(len(terms)) and bool(np.isin(terms, document.terms).any())


def _parameters(wording: Wording, documents: Sequence[Document]) -> Signals:
    taken = [each.profile.parameters for each in documents]
    given = wording.payload_fields
    misfit = np.array([each.misfit(given) if given else 0.0 for each in taken])
    needed = np.array([each.required_numbers for each in taken])
    return {
        "numbers_missing": np.minimum(np.maximum(needed - wording.numbers, 0), 3.0),
        "payload_misfit": misfit - misfit.min(),
    }
