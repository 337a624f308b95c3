"""Fits the router's weights and thresholds: `python -m scripts.fit_router DATA`.

DATA holds a folder for each set, with `tools.jsonl` (name, description, input_schema),
`requests.jsonl` (text, expected) and, if there is one, `feedback.jsonl` (text, expected). The sets
in services/router/fitting/ are added to them. Each set is also scored with weights and thresholds
fitted on the others alone.
"""

import argparse
import asyncio
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

import msgspec
import numpy as np

import agent_reach_router
from agent_reach.v1.router_pb2 import DECISION_MATCH
from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.encoding.loading import load_encoder
from agent_reach_router.encoding.vector_cache import VectorCache
from agent_reach_router.ranking.analysis import Analyser, Query
from agent_reach_router.ranking.confidence import Bar, Weights
from agent_reach_router.ranking.decision import decide, is_settled, objection
from agent_reach_router.ranking.index import Index, Search
from agent_reach_router.ranking.ranker import Evidence, Ranked
from agent_reach_router.ranking.resources import WordLists
from benchmarks.routing_sets import (
    OWN_SETS,
    LabelledSet,
    Measures,
    own_set,
    public_sets,
    vectors_file,
)

WEIGHTS_FILE: Final = Path(agent_reach_router.__file__).parent / "data" / "weights.json"
SIZES: Final = (1, 5, 30)
# How often a cut-down catalog holds the capability that is asked for.
ANSWERABLE: Final = 0.8
# What a trial on a cut-down catalog counts for, beside one on a whole catalog.
CUT_DOWN_SHARE: Final = 0.25
RIDGE: Final = 2e-4
# The share of MATCH decisions that must be right, as a mean over the sets.
READ_PRECISION: Final = 0.92
WRITE_PRECISION: Final = 0.95
# The sets have no payloads and few negations, and a cross-encoder is optional, so these are chosen.
CHOSEN: Final = {"payload_misfit": -4.0, "declined": -4.0, "cross_encoder": 0.2}
# Signals overlap, and without these a word that matches could count against a capability.
FLOORS: Final = {"words": 0.0, "characters": 0.0, "parameter_words": 0.5, "verb_synonyms": 1.0}
# A write needs at least this much more confidence than a read.
WRITE_MARGIN: Final = 0.1


@dataclass(frozen=True)
class Trial:
    source: str  # the set
    catalog: str  # which form of it
    is_whole: bool
    first_look: Evidence  # by the main encoder alone
    evidence: Evidence
    expected: str | None

    def ranked(self, weights: Weights) -> list[Ranked]:
        ranked = self.first_look.ranked(weights)
        is_final = is_settled(decide(self.evidence.query.wording, ranked, weights), ranked)
        return ranked if is_final else self.evidence.ranked(weights)


def looks_at(
    query: Query, index: Index, allowed: np.ndarray, is_read: Callable[[str], bool]
) -> tuple[Evidence, Evidence]:
    search, first = Search(index, query, allowed), replace(query, english=None)
    return (
        Evidence.of(first, search.shortlist(first), is_read),
        Evidence.of(query, search.shortlist(query), is_read),
    )


def trials_of(
    labelled: LabelledSet, label: str, analyser: Analyser, cache: VectorCache
) -> Iterator[Trial]:
    dice = random.Random(0)
    requests = [(analyser.encode(analyser.wording(text)), name) for text, name in labelled.requests]
    is_read = labelled.reads().__getitem__
    variants: dict[str, dict[str, list[str]]] = {label: {}}
    if examples := labelled.examples:
        # In a real catalog some capabilities have several examples and others have none.
        some = {
            name: dice.sample(all_, dice.randint(0, len(all_))) for name, all_ in examples.items()
        }
        variants |= {f"{label}, some examples": some, f"{label}, examples": examples}
    for variant, given in variants.items():
        index = Index(analyser.documents(labelled.profiles(given), cache.documents))
        row_of = {each.profile.name: row for row, each in enumerate(index.documents)}
        names = list(row_of)
        everything = np.ones(len(names), dtype=np.bool_)
        for query, expected in requests:
            first_look, whole = looks_at(query, index, everything, is_read)
            yield Trial(labelled.name, variant, True, first_look, whole, expected)
            neighbours = [each.profile.name for each in whole.documents]
            for size in SIZES:
                # A team's capabilities share a subject, so some catalogs are of near misses.
                pool = [name for name in dice.choice([names, neighbours]) if name != expected]
                chosen = dice.sample(pool, min(size, len(pool)))
                answer = expected if dice.random() < ANSWERABLE else None
                chosen[0] = answer or chosen[0]
                allowed = ~everything
                allowed[[row_of[name] for name in chosen]] = True
                looks = looks_at(query, index, allowed, is_read)
                yield Trial(labelled.name, f"cut to {size}", False, *looks, answer)


def options_of(trial: Trial) -> tuple[np.ndarray, int]:
    """A row of signals for each capability and a last one for "none", and the right row."""
    signals, doubt = trial.evidence.signals, trial.evidence.doubt
    names = [each.profile.name for each in trial.evidence.documents]
    options = np.zeros((len(names) + 1, len(signals) + len(doubt)), dtype=np.float32)
    options[:-1, : len(signals)] = np.array([*signals.values()]).T
    options[-1, len(signals) :] = [*doubt.values()]
    return options, names.index(trial.expected) if trial.expected in names else len(names)


def shares_of(trials: Sequence[Trial]) -> np.ndarray:
    """Every set counts the same, however many requests it has."""
    _, source = np.unique([trial.source for trial in trials], return_inverse=True)
    shares = np.array([1 if trial.is_whole else CUT_DOWN_SHARE for trial in trials])
    return shares / np.bincount(source, shares)[source] / (source.max() + 1)


def likeliest(trials: Sequence[Trial], names: Sequence[str]) -> np.ndarray:
    """The weights that make the right answers likeliest, by Newton's method."""
    tables, answers = zip(*map(options_of, trials), strict=True)
    options = np.concatenate(tables)
    sizes = [len(table) for table in tables]
    starts = np.cumsum([0, *sizes[:-1]])
    shares = shares_of(trials)
    right = options[starts + np.array(answers)]
    weights = np.array([CHOSEN.get(name, 0.0) for name in names])
    free = np.array([name not in CHOSEN for name in names])
    floors = np.array([FLOORS.get(name, -np.inf) for name in names])
    for step_size in (0.5, 0.5, 0.5, 1, 1, 1, 1, 1, 1, 1):
        odds = np.exp(options @ weights.astype(np.float32), dtype=np.float64)
        chances = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        means = np.add.reduceat(options * chances[:, None].astype(np.float32), starts)
        spread = options - np.repeat(means, sizes, axis=0)
        spread *= np.sqrt(chances * np.repeat(shares, sizes), dtype=np.float32)[:, None]
        curvature = spread.T @ spread + RIDGE * np.eye(len(weights))
        slope = shares @ (means - right) + RIDGE * weights
        moving = free & ~((weights <= floors) & (slope > 0))
        weights[moving] -= step_size * np.linalg.solve(curvature[moving][:, moving], slope[moving])
        weights = np.maximum(weights, floors)
    return weights


def bar_at(confidence: float) -> Bar:
    """Confidences add up to at most 1, so the lead is what keeps a close second out."""
    return Bar(round(confidence, 2), round(confidence - 0.3, 2))


def lowest_bar(trials: Sequence[Trial], weights: Weights, *, of_reads: bool, start: float) -> Bar:
    rows = []
    for trial, share in zip(trials, shares_of(trials), strict=True):
        best, *rest = ranked = trial.ranked(weights)
        if best.read_only == of_reads and not objection(trial.evidence.query.wording, ranked):
            lead = best.confidence - (rest[0].confidence if rest else 0)
            rows.append((best.confidence, lead, best.name == trial.expected, share))
    confidences, leads, right, shares = np.array(rows).T
    precision = READ_PRECISION if of_reads else WRITE_PRECISION
    for bar in map(bar_at, np.arange(start, 0.99, 0.01).tolist()):
        matched = (confidences >= bar.confidence) & (leads >= bar.lead)
        if np.average(right[matched], weights=shares[matched]) >= precision:
            break
    return bar


def fit(trials: Sequence[Trial]) -> Weights:
    signals, doubt = trials[0].evidence.signals, trials[0].evidence.doubt
    values = iter(likeliest(trials, [*signals, *doubt]).round(3).tolist())
    capability = {name: next(values) for name in signals} | CHOSEN
    weights = Weights(capability, {name: next(values) for name in doubt}, bar_at(0.5), bar_at(0.5))
    whole = [trial for trial in trials if trial.is_whole]
    read_bar = lowest_bar(whole, weights, of_reads=True, start=0.5)
    write_bar = lowest_bar(whole, weights, of_reads=False, start=read_bar.confidence + WRITE_MARGIN)
    return msgspec.structs.replace(weights, read_bar=read_bar, write_bar=write_bar)


def score(trials: Sequence[Trial], weights: Weights) -> str:
    outcomes, confidences = [], []
    for trial in trials:
        ranked = trial.ranked(weights)
        verdict = decide(trial.evidence.query.wording, ranked, weights)
        outcomes.append((trial.expected, ranked[0].name, verdict.decision == DECISION_MATCH))
        confidences.append(ranked[0].confidence)
    gaps = np.array(confidences) - [expected == best for expected, best, _ in outcomes]
    tenths = (np.array(confidences) * 10).astype(int)
    error = np.abs(np.bincount(tenths, gaps)).sum() / len(trials)
    return f"{Measures.of(outcomes)}  calibration error {error:.2f}"


def report_held_out(trials: Sequence[Trial]) -> None:
    for source in sorted({trial.source for trial in trials}):
        weights = fit([trial for trial in trials if trial.source != source])
        catalogs = defaultdict(list)
        for trial in trials:
            if trial.source == source:
                catalogs[trial.catalog].append(trial)
        for catalog, group in sorted(catalogs.items()):
            print(f"{source:10} {catalog:23} {score(group, weights)}", flush=True)


def all_trials(data: Path, analyser: Analyser) -> list[Trial]:
    cache = VectorCache(vectors_file())
    sets = [(labelled, "whole") for labelled in public_sets(data)]
    for path in sorted(OWN_SETS.glob("*.yaml")):
        sets += [(own_set(path, language), language) for language in ("english", "chinese")]
    return [trial for each in sets for trial in trials_of(*each, analyser, cache)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--output", type=Path, default=WEIGHTS_FILE)
    arguments = parser.parse_args()
    if not any(arguments.data.glob("*/tools.jsonl")):
        parser.error(f"no folder in {arguments.data} has a tools.jsonl")
    analyser = Analyser(asyncio.run(load_encoder(arguments.model)), WordLists.load())
    trials = all_trials(arguments.data, analyser)
    report_held_out(trials)
    arguments.output.write_bytes(msgspec.json.format(msgspec.json.encode(fit(trials))) + b"\n")
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
