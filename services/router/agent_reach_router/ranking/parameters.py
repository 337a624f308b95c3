"""What a capability takes, and what a request offers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final, Self

from agent_reach import jsontext
from agent_reach_router.ranking.words import spaced

_NUMBER: Final = re.compile(r"(?<![A-Za-z0-9_.-])\d[\d.,]*")
# A value of one of these shapes stands for the words that would name its parameter.
_SHAPES: Final = {
    "email": re.compile(r"\w@[\w-]+\.\w"),
    "url": re.compile(r"https?://|www\."),
    "date": re.compile(r"\d{4}[-/年]\d\d?[-/月]\d|\d\d?/\d\d?/\d{4}"),
    "phone": re.compile(r"(?<!\d)(1[3-9]\d{9}|\d{3}-\d{3,4}-\d{4})(?!\d)|\+\d{8}"),
    "amount": re.compile(r"[$€£¥] ?\d|\d ?(元|块|dollars|euros)"),
}
_LITERAL_START: Final = re.compile(r"\^([A-Za-z]{2,})")


@dataclass(frozen=True, slots=True)
class Parameters:
    names: tuple[str, ...]  # of the top level, as are the next two
    required: tuple[str, ...]
    required_numbers: int
    cues: str  # words that point to one: names, choices, formats, and the `ORD` of `^ORD\d+`

    @classmethod
    def of(cls, schema: Any, filled_in: frozenset[str]) -> Self:
        """`filled_in` are the fields that the mesh supplies."""
        fields = {name: field for name, field in _fields(schema).items() if name not in filled_in}
        listed = schema.get("required") if fields else None
        required = tuple(name for name in fields if isinstance(listed, list) and name in listed)
        numbers = {name for name in fields if fields[name].get("type") in ("integer", "number")}
        cues = " ".join(cue for name, field in nested_fields(schema) for cue in _cues(name, field))
        return cls(tuple(fields), required, len(numbers & {*required}), cues)

    def misfit(self, given: frozenset[str]) -> float:
        """From 0, if a payload with these fields suits it, to 1."""
        unknown = 1 - len(given.intersection(self.names)) / len(given)
        missing = sum(name not in given for name in self.required) / max(len(self.required), 1)
        return (2 * unknown + missing) / 3


def parse_schema(schema_json: str) -> Any:
    try:
        return jsontext.decode(schema_json.encode())
    except jsontext.JsonError:  # it has none
        return None


def nested_fields(schema: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    schemas = [schema]
    for each in schemas:
        for name, field in _fields(each).items():
            yield name, field
            schemas += [field, field.get("items")]


def choices_of(field: dict[str, Any]) -> list[str]:
    choices = field.get("enum")
    return [each for each in choices if isinstance(each, str)] if isinstance(choices, list) else []


def numbers_in(request: str) -> int:
    return len(_NUMBER.findall(request))


def shapes_in(request: str) -> list[str]:
    return [name for name, shape in _SHAPES.items() if shape.search(request)]


def _fields(schema: Any) -> dict[str, dict[str, Any]]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(properties, dict):
        return {}
    return {name: field if isinstance(field, dict) else {} for name, field in properties.items()}


def _cues(name: str, field: dict[str, Any]) -> list[str]:
    prefixes = _LITERAL_START.findall(str(field.get("pattern", "")))
    return [spaced(name), *choices_of(field), str(field.get("format", "")), *prefixes]
