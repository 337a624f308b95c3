"""Scores of the router's answers to labelled requests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent_reach.evaluation.labelled import Labelled
from agent_reach.results import Decision, Route


@dataclass(frozen=True, slots=True)
class Answer:
    request: Labelled
    best: str | None
    is_match: bool

    @classmethod
    def of(cls, request: Labelled, route: Route) -> "Answer":
        best = route.candidates[0].name if route.candidates else None
        return cls(request, best, route.decision is Decision.MATCH)

    @property
    def is_right(self) -> bool:
        return self.best is not None and self.best == self.request.expected


@dataclass(frozen=True, slots=True)
class Scores:
    """Each share is None where there is nothing to take it of."""

    requests: int
    top_1: float | None  # of the answerable requests, those whose best candidate is right
    precision: float | None  # of the MATCH decisions, those that are right
    coverage: float | None  # of the answerable requests, those that get the right MATCH

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> "Scores":
        answerable = [answer for answer in answers if answer.request.expected]
        return cls(
            len(answers),
            _share([answer.is_right for answer in answerable]),
            _share([answer.is_right for answer in answers if answer.is_match]),
            _share([answer.is_right and answer.is_match for answer in answerable]),
        )


@dataclass(frozen=True, slots=True)
class Confusion:
    expected: str | None
    got: str | None
    count: int
    matched: int  # how many of them were a MATCH, and so would have run
    example: str


def confusions(
    answers: Sequence[Answer], names: Mapping[str, str] | None = None
) -> list[Confusion]:
    """The worst first. `names` groups capabilities, as by their layers."""

    def group(name: str | None) -> str | None:
        return names.get(name, "") if name and names else name

    wrong = defaultdict(list)
    for answer in answers:
        if not answer.is_right and (answer.request.expected or answer.is_match):
            wrong[group(answer.request.expected), group(answer.best)].append(answer)
    found = [
        Confusion(*pair, len(cases), sum(case.is_match for case in cases), cases[0].request.text)
        for pair, cases in wrong.items()
    ]
    return sorted(found, key=lambda each: (-each.matched, -each.count))


def by_layer(answers: Sequence[Answer], layers: Mapping[str, str]) -> dict[str, Scores]:
    groups = defaultdict(list)
    for answer in answers:
        if answer.request.expected:
            groups[layers[answer.request.expected]].append(answer)
    return {layer: Scores.of(groups[layer]) for layer in sorted(groups)}


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
