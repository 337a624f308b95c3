"""The texts of a capability that requests are matched against."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Final, Self

from agent_reach.v1.capability_pb2 import Capability
from agent_reach_router.ranking.parameters import (
    Parameters,
    choices_of,
    nested_fields,
    parse_schema,
)
from agent_reach_router.ranking.words import spaced

# A descriptor may be 4 MiB. These keep one from holding up the indexing of all the rest.
MAX_CHARACTERS: Final = 8192
_MAX_EXAMPLES: Final = 200


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    title: str
    description: str
    details: str  # tags and parameters
    parameters: Parameters
    examples: tuple[str, ...]  # feedback too

    @classmethod
    def of(cls, capability: Capability, feedback: Sequence[str] = ()) -> Self:
        """`feedback` is oldest first."""
        schema = parse_schema(capability.input_schema_json)
        fields = "; ".join(_describe(name, field) for name, field in nested_fields(schema))
        examples = _usable(capability.examples)[:_MAX_EXAMPLES] + _usable(feedback)[-_MAX_EXAMPLES:]
        return cls(
            capability.name,
            f"{spaced(capability.name)} {capability.display_name}".strip()[:MAX_CHARACTERS],
            capability.description[:MAX_CHARACTERS],
            f"{', '.join(capability.tags)} {fields}".strip()[:MAX_CHARACTERS],
            Parameters.of(schema, frozenset(capability.bind)),
            tuple(dict.fromkeys(examples)),
        )

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.description}"

    @property
    def summary(self) -> str:
        return f"{self.heading} {self.details}".strip()


def _usable(texts: Iterable[str]) -> list[str]:
    return [text[:MAX_CHARACTERS] for text in texts if text.strip()]


def _describe(name: str, field: dict[str, Any]) -> str:
    description = field.get("description")
    described = [description] if isinstance(description, str) else []
    return " ".join([spaced(name), *described, *choices_of(field)])
