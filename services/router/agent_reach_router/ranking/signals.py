"""The evidence that is weighed. A new signal is one line here, and a new run of the fit."""

import math

import numpy as np

from agent_reach_router.ranking.analysis import Query
from agent_reach_router.ranking.bm25 import Scores
from agent_reach_router.ranking.index import Shortlist


def signals_for(query: Query, shortlist: Shortlist) -> dict[str, Scores]:
    """The evidence for each capability on the shortlist."""
    documents, words = shortlist.documents, shortlist.word_scores
    cosines = [(each.vectors @ query.vector).tolist() for each in documents]
    sizes = np.array([len(each) for each in cosines])
    mean_lengths = np.array([each.mean_length for each in documents])
    terms = set(query.terms.tolist())
    titles = [each.title_terms for each in documents]
    return {
        "meaning": np.array([sum(each) for each in cosines]) / sizes / mean_lengths,
        "nearest_text": np.array([max(each) for each in cosines]),
        "examples": 1 - 1 / sizes,  # offsets the head start that more texts give
        "words": np.log1p(words),
        "words_against_best": words / (words.max() + 0.5),
        "request_covered": words / (len(terms) + 1),
        "title_covered": np.array([len(title & terms) / (len(title) + 1) for title in titles]),
    }


def signals_against(query: Query, shortlist: Shortlist) -> dict[str, float]:
    """The evidence that the request means none of them."""
    return {
        "base": 1.0,
        "catalog_size": math.log(shortlist.searched),
        "chance_similarity": query.chance_similarity,
        # Words that match nothing at all mark a paraphrase or another language as often as a miss.
        "best_words": math.log1p(shortlist.word_scores.max()),
        "request_length": math.log1p(len(query.terms)),
    }
