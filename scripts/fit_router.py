"""Fits the router's weights: `python scripts/fit_router.py DATA`.

DATA holds a folder for each set, with `tools.jsonl` (name, description, input_schema),
`requests.jsonl` (text, expected) and, if there is one, `feedback.jsonl` (text, expected), whose
texts stand in for `examples`. The sets in services/router/fitting/ are added to them.
Each set is also scored with weights fitted on the others alone.
"""

import argparse
import asyncio
import copy
import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import msgspec
import numpy as np
import yaml

import agent_reach_router
from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.router_pb2 import DECISION_MATCH
from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.encoding.loading import load_encoder
from agent_reach_router.ranking.analysis import Analyser, Query
from agent_reach_router.ranking.confidence import Weights
from agent_reach_router.ranking.decision import decide
from agent_reach_router.ranking.index import Index, Shortlist
from agent_reach_router.ranking.profile import Profile
from agent_reach_router.ranking.ranker import rank
from agent_reach_router.ranking.signals import signals_against, signals_for

WEIGHTS_FILE: Final = Path(agent_reach_router.__file__).parent / "data" / "weights.json"
OWN_SETS: Final = Path(__file__).parent.parent / "services" / "router" / "fitting"
SIZES: Final = (1, 5, 30)
# How often a sub-sampled catalog holds the capability that is asked for.
ANSWERABLE: Final = 0.7
RIDGE: Final = 1e-4


Examples = dict[str, list[str]]


@dataclass(frozen=True)
class LabelledSet:
    name: str
    catalogs: dict[str, list[Capability]]  # the same capabilities, with and without examples
    requests: list[tuple[str, str | None]]  # each with the capability that it means


@dataclass(frozen=True)
class Trial:
    source: str  # the set
    catalog: str  # which of its catalogs
    query: Query
    shortlist: Shortlist
    expected: str | None


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def public_set(folder: Path, dice: random.Random) -> LabelledSet:
    tools = [
        Capability(
            name=tool["name"],
            description=tool["description"],
            input_schema_json=json.dumps(tool["input_schema"]),
        )
        for tool in read_rows(folder / "tools.jsonl")
    ]
    catalogs = {"": tools}
    if (folder / "feedback.jsonl").exists():
        examples = defaultdict(list)
        for row in read_rows(folder / "feedback.jsonl"):
            examples[row["expected"]].append(row["text"])
        catalogs[", some examples"] = with_examples(tools, some_of(examples, dice))
    requests = [(row["text"], row["expected"]) for row in read_rows(folder / "requests.jsonl")]
    return LabelledSet(folder.name, catalogs, requests)


def own_set(path: Path, dice: random.Random) -> LabelledSet:
    rows = yaml.safe_load(path.read_text(encoding="utf-8"))
    tools = [Capability(name=name, description=rows[name]["description"]) for name in rows if name]
    examples = {name: rows[name]["examples"] for name in rows if name}
    catalogs = {
        "": tools,
        ", some examples": with_examples(tools, some_of(examples, dice)),
        ", examples": with_examples(tools, examples),
    }
    requests = [(text, name) for name in rows for text in rows[name]["requests"]]
    return LabelledSet(path.stem, catalogs, requests)


def some_of(examples: Examples, dice: random.Random) -> Examples:
    """In a real catalog some capabilities have several examples and others have none."""
    return {name: dice.sample(all_, dice.randint(0, len(all_))) for name, all_ in examples.items()}


def with_examples(tools: Sequence[Capability], examples: Examples) -> list[Capability]:
    copies = [copy.copy(tool) for tool in tools]
    for tool in copies:
        tool.examples.extend(examples.get(tool.name, ()))
    return copies


def trials_of(labelled: LabelledSet, analyser: Analyser, dice: random.Random) -> Iterator[Trial]:
    requests = [(analyser.query(text), expected) for text, expected in labelled.requests]
    for variant, tools in labelled.catalogs.items():
        index = Index([analyser.document(Profile.of(tool)) for tool in tools])
        names = [each.profile.name for each in index.documents]
        row_of = {name: row for row, name in enumerate(names)}
        for query, expected in requests:
            everything = np.ones(len(names), dtype=np.bool_)
            whole = index.search(query, everything)
            yield Trial(labelled.name, f"whole{variant}", query, whole, expected)
            neighbours = [each.profile.name for each in whole.documents]
            for size in SIZES:
                # A team's capabilities share a subject, so some catalogs are of near misses.
                pool = [name for name in dice.choice([names, neighbours]) if name != expected]
                chosen = dice.sample(pool, min(size, len(pool)))
                answer = expected if dice.random() < ANSWERABLE else None
                chosen[0] = answer or chosen[0]
                allowed = ~everything
                allowed[[row_of[name] for name in chosen]] = True
                shortlist = index.search(query, allowed)
                yield Trial(labelled.name, f"{size}{variant}", query, shortlist, answer)


def options_of(trial: Trial) -> tuple[np.ndarray, int]:
    """A row of signals for each capability and a last one for "none", and the right row."""
    evidence = np.column_stack([*signals_for(trial.query, trial.shortlist).values()])
    doubt = [*signals_against(trial.query, trial.shortlist).values()]
    options = np.pad(evidence, ((0, 1), (0, len(doubt))))
    options[-1, -len(doubt) :] = doubt
    names = [each.profile.name for each in trial.shortlist.documents]
    return options, names.index(trial.expected) if trial.expected in names else len(names)


def fit(trials: Sequence[Trial]) -> Weights:
    """The weights that make the right answers likeliest, by Newton's method."""
    tables, answers = zip(*map(options_of, trials), strict=True)
    options = np.concatenate(tables)
    sizes = [len(table) for table in tables]
    starts = np.cumsum([0, *sizes[:-1]])
    # Every set counts the same, however many requests it has.
    _, source, counts = np.unique(
        [trial.source for trial in trials], return_inverse=True, return_counts=True
    )
    shares = 1 / counts[source] / len(counts)
    right = options[starts + np.array(answers)]
    weights = np.zeros(options.shape[1])
    for _ in range(40):
        odds = np.exp(options @ weights)
        chances = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        means = np.add.reduceat(options * chances[:, None], starts)
        spread = options - np.repeat(means, sizes, axis=0)
        curvature = spread.T @ (spread * (chances * np.repeat(shares, sizes))[:, None])
        slope = shares @ (means - right) + RIDGE * weights
        weights -= 0.5 * np.linalg.solve(curvature + RIDGE * np.eye(len(weights)), slope)
    values = iter(weights.round(3).tolist())
    query, shortlist = trials[0].query, trials[0].shortlist
    return Weights(
        capability={name: next(values) for name in signals_for(query, shortlist)},
        none={name: next(values) for name in signals_against(query, shortlist)},
    )


def score(trials: Sequence[Trial], weights: Weights) -> str:
    outcomes = []
    for trial in trials:
        ranked = rank(trial.query, trial.shortlist, weights, lambda _: True)
        matched = decide(ranked, only_looks=trial.query.only_looks) == DECISION_MATCH
        outcomes.append((ranked[0].name == trial.expected, matched, ranked[0].confidence))
    right, matched, confidence = np.array(outcomes, dtype=float).T
    answerable = sum(trial.expected is not None for trial in trials)
    tenths = (confidence * 10).astype(int)
    calibration_error = np.abs(np.bincount(tenths, confidence - right)).sum() / len(trials)
    return (
        f"top-1 {right.sum() / answerable:6.1%}  "
        f"MATCH right {right @ matched / max(matched.sum(), 1):6.1%}  "
        f"coverage {right @ matched / answerable:6.1%}  calibration error {calibration_error:.3f}"
    )


def report_held_out(trials: Sequence[Trial]) -> None:
    for source in sorted({trial.source for trial in trials}):
        others = [trial for trial in trials if trial.source != source]
        if not others:
            continue
        weights = fit(others)
        catalogs = defaultdict(list)
        for trial in trials:
            if trial.source == source:
                catalogs[trial.catalog].append(trial)
        for catalog, group in catalogs.items():
            print(f"{source:10} {catalog:21} {score(group, weights)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--output", type=Path, default=WEIGHTS_FILE)
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.data.glob("*/tools.jsonl"))
    if not folders:
        parser.error(f"no folder in {arguments.data} has a tools.jsonl")
    analyser = Analyser(asyncio.run(load_encoder(arguments.model)))
    dice = random.Random(0)
    sets = [public_set(folder, dice) for folder in folders]
    sets += [own_set(path, dice) for path in sorted(OWN_SETS.glob("*.yaml"))]
    trials = [trial for labelled in sets for trial in trials_of(labelled, analyser, dice)]
    report_held_out(trials)
    arguments.output.write_bytes(msgspec.json.format(msgspec.json.encode(fit(trials))) + b"\n")
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
