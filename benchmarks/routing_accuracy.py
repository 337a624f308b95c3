"""The router's own ranking and decision, in this process, beside three baselines."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import mean

import numpy as np
import rjieba

from agent_reach.v1.router_pb2 import DECISION_MATCH
from agent_reach_router.encoding.vector_cache import VectorCache
from agent_reach_router.ranking.analysis import Analyser
from agent_reach_router.ranking.confidence import Weights
from agent_reach_router.ranking.decision import decide, is_settled
from agent_reach_router.ranking.index import Index, Search
from agent_reach_router.ranking.ranker import Evidence
from agent_reach_router.ranking.resources import WordLists
from agent_reach_router.ranking.words import is_english
from benchmarks.routing_sets import OWN_SETS, Measures, own_set, vectors_file


class Contenders:
    def __init__(self, encoders):
        self._encoders = encoders
        self._analyser = Analyser(encoders, WordLists.load())
        self._cache = VectorCache(vectors_file())

    def router(self, labelled, examples=None):
        """For each request: the name expected, the name ranked first, and whether it is a MATCH."""
        analyser, weights, reads = self._analyser, Weights.shipped(), labelled.reads()
        index = Index(analyser.documents(labelled.profiles(examples), self._cache.documents))
        everything = np.ones(len(index.documents), dtype=bool)
        outcomes = []
        for text, expected in labelled.requests:
            query = analyser.encode(analyser.wording(text))
            search = Search(index, query, everything)
            for step in (replace(query, english=None), query):
                ranked = Evidence.of(step, search.shortlist(step), reads.get).ranked(weights)
                verdict = decide(query.wording, ranked, weights)
                if is_settled(verdict, ranked):
                    break
            outcomes.append((expected, ranked[0].name, verdict.decision == DECISION_MATCH))
        return outcomes

    def baselines(self, labelled):
        """Cosine and BM25 read name and description. The hybrid reads the parameters too."""
        requests = [text for text, _ in labelled.requests]
        headings = [each.heading for each in labelled.profiles()]
        summaries = [each.summary for each in labelled.profiles()]
        main, english = self._encoders
        hybrid = 0.7 * standardised(self._cosines(main, requests, summaries))
        hybrid += 0.3 * standardised(bm25(requests, summaries))
        scores = {
            "cosine, granite": self._cosines(main, requests, headings),
            "cosine, MiniLM": self._cosines(english, requests, headings),
            "BM25": bm25(requests, headings),
            "simple hybrid": hybrid - np.sort(hybrid)[:, [-2]],  # it accepts on its lead
        }
        return {name: at_best_threshold(labelled, table) for name, table in scores.items()}

    def _cosines(self, encoder, requests, texts):
        # Neither model has a prompt, so a request is encoded as any other text is.
        rows, columns = (np.stack(self._cache.documents(encoder, t)) for t in (requests, texts))
        return rows @ columns.T


def bm25(requests, texts, k1=1.5, b=0.75):
    def words(text):
        return [word for word in rjieba.cut(text.lower()) if word.isalnum()]

    counts = [Counter(words(text)) for text in texts]
    usual_length = mean(each.total() for each in counts)
    postings = defaultdict(dict)
    for column, each in enumerate(counts):
        damping = k1 * (1 - b + b * each.total() / usual_length)
        for word, count in each.items():
            postings[word][column] = count / (count + damping)
    scores = np.zeros((len(requests), len(texts)))
    for row, request in enumerate(requests):
        for holders in (postings[word] for word in words(request)):
            rarity = math.log(1 + (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5))
            scores[row, list(holders)] += rarity * np.array(list(holders.values()))
    return scores


def standardised(scores):
    return (scores - scores.mean(axis=1)[:, None]) / (scores.std(axis=1)[:, None] + 1e-9)


def at_best_threshold(labelled, scores):
    """The lowest that keeps 90% of accepted answers right. Choosing it here flatters a baseline."""
    expected = [name for _, name in labelled.requests]
    firsts = [labelled.capabilities[column].name for column in scores.argmax(axis=1)]
    best = scores.max(axis=1)
    right = np.array([each == first for each, first in zip(expected, firsts, strict=True)])
    passing = [threshold for threshold in best if right[best >= threshold].mean() >= 0.9]
    accepted = (best >= min(passing, default=math.inf)).tolist()
    return Measures.of(list(zip(expected, firsts, accepted, strict=True)))


def compare(contenders, labelled, title, report):
    """The router's measures and the baselines'."""
    report.section(f"{title}: {len(labelled.capabilities):,} capabilities")
    router, baselines = Measures.of(contenders.router(labelled)), contenders.baselines(labelled)
    for name, measures in ({"this router": router} | baselines).items():
        print(f"  {name:<30}{measures}", flush=True)
    return router, baselines


def on_public_sets(contenders, sets, report):
    results = []
    for labelled in sets:
        router, baselines = compare(contenders, labelled, labelled.name, report)
        results.append(router)
        lead = router.top_1 - max(each.top_1 for each in baselines.values())
        report.target(f"{labelled.name}: top-1 over the best baseline", 100 * lead, "", at_least=0)
        if labelled.examples:
            taught = Measures.of(contenders.router(labelled, labelled.examples))
            print(f"  {'this router, with feedback':<30}{taught}")
            name = f"{labelled.name}: top-1 with feedback"
            report.target(name, 100 * taught.top_1, "%", at_least=77)
    report.section("The mean over the sets, to which the weights were fitted")
    top_1, precision, coverage = (100 * mean(each) for each in zip(*results, strict=True))
    report.target("top-1", top_1, "%", at_least=82)
    report.target("MATCH decisions that are right", precision, "%", at_least=90)
    report.target("answerable requests that get their MATCH", coverage, "%", at_least=65)


def on_business_catalog(contenders, report):
    """Nothing was fitted to it."""
    path = OWN_SETS / "held_out" / "commerce.yaml"
    looks_that_wrote = 0
    for language, rival in (("english", "cosine, granite"), ("chinese", "simple hybrid")):
        labelled = own_set(path, language)
        title = f"a business catalog in {language.title()}"
        chinese = labelled.only(lambda text: not is_english(text))
        router, baselines = compare(contenders, chinese, f"Chinese requests, {title}", report)
        lead = 100 * (router.top_1 - baselines[rival].top_1)
        report.target(f"Chinese over {language.title()}: top-1 over {rival}", lead, "", at_least=0)

        report.section(f"English and Chinese requests, {title}")
        reads = labelled.reads()
        for name, examples in (("no examples", None), ("four examples each", labelled.examples)):
            outcomes = contenders.router(labelled, examples)
            print(f"  {name:<30}{Measures.of(outcomes)}")
            looks_that_wrote += sum(
                matched and not reads[best] for meant, best, matched in outcomes if reads.get(meant)
            )
        coverage = 100 * Measures.of(outcomes).coverage
        report.target(
            f"the right MATCH, {language.title()} with examples", coverage, "%", at_least=75
        )
    report.target("requests to look that were a MATCH on a write", looks_that_wrote, "", at_most=0)
