"""Labelled requests over catalogs, and the measures taken on them."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import yaml

from agent_reach.environment import cache_dir
from agent_reach.v1.capability_pb2 import Capability
from agent_reach_router.ranking.profile import Profile

OWN_SETS = Path(__file__).parent.parent / "services" / "router" / "fitting"


@dataclass(frozen=True)
class LabelledSet:
    name: str
    capabilities: list[Capability]
    requests: list[tuple[str, str | None]]  # each with the capability that it means, if any
    examples: dict[str, list[str]] = field(default_factory=dict)  # or feedback

    def profiles(self, examples=None):
        return [Profile.of(each, (examples or {}).get(each.name, ())) for each in self.capabilities]

    def only(self, is_wanted):
        return replace(self, requests=[each for each in self.requests if is_wanted(each[0])])

    def reads(self):
        return {each.name: each.read_only for each in self.capabilities}


class Measures(NamedTuple):
    top_1: float  # of the answerable requests
    precision: float  # MATCH decisions that are right
    coverage: float  # answerable requests that get their MATCH

    @classmethod
    def of(cls, outcomes):
        """Each outcome is the name expected, the name ranked first, and whether it is a MATCH."""
        answerable = sum(expected is not None for expected, _, _ in outcomes)
        first = sum(expected == best for expected, best, _ in outcomes)
        matches = [expected == best for expected, best, matched in outcomes if matched]
        precision = sum(matches) / max(len(matches), 1)
        return cls(first / answerable, precision, sum(matches) / answerable)

    def __str__(self):
        return "top-1 {:6.1%}  MATCH right {:6.1%}  coverage {:6.1%}".format(*self)


def vectors_file():
    """Where the sets' vectors are kept between runs."""
    return cache_dir() / "labelled-vectors.sqlite"


def public_sets(root):
    """Each folder has tools.jsonl, requests.jsonl and perhaps feedback.jsonl."""
    return [_public_set(path.parent) for path in sorted(root.glob("*/tools.jsonl"))]


def _public_set(folder):
    def rows(name):
        path = folder / f"{name}.jsonl"
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        return [json.loads(line) for line in lines]

    tools = [
        Capability(
            name=tool["name"],
            description=tool["description"],
            input_schema_json=json.dumps(tool["input_schema"]),
            read_only=True,
        )
        for tool in rows("tools")
    ]
    feedback = defaultdict(list)
    for row in rows("feedback"):
        feedback[row["expected"]].append(row["text"])
    requests = [(row["text"], row["expected"]) for row in rows("requests")]
    return LabelledSet(folder.name, tools, requests, dict(feedback))


def own_set(path, language):
    """The catalog described in "english" or "chinese", with its requests in both."""
    rows = yaml.safe_load(path.read_text(encoding="utf-8"))
    requests = [(text, name) for name, row in rows.items() for text in row["requests"]]
    del rows[None]
    capabilities = [
        Capability(
            name=name,
            description=row["description" if language == "english" else language],
            read_only=row.get("read_only", False),
            input_schema_json=json.dumps(
                {"properties": {parameter: {} for parameter in row.get("parameters", ())}}
            ),
        )
        for name, row in rows.items()
    ]
    examples = {name: row["examples"] for name, row in rows.items()}
    return LabelledSet(path.stem, capabilities, requests, examples)
