"""The texts of a capability that requests are matched against."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from agent_reach import jsontext
from agent_reach.v1.capability_pb2 import Capability
from agent_reach_router.ranking.words import spaced

# A descriptor may be 4 MiB. These keep one from holding up the indexing of all the rest.
_MAX_CHARACTERS: Final = 8192
_MAX_EXAMPLES: Final = 200


@dataclass(frozen=True, slots=True)
class Profile:
    """A capability is encoded again only when this changes."""

    name: str
    title: str
    summary: str
    examples: tuple[str, ...]

    @classmethod
    def of(cls, capability: Capability) -> "Profile":
        title = f"{spaced(capability.name)} {capability.display_name}".strip()[:_MAX_CHARACTERS]
        parts = [
            f"{title}: {capability.description}",
            ", ".join(capability.tags),
            "; ".join(_parameters(capability.input_schema_json)),
        ]
        summary = " ".join(part for part in parts if part)[:_MAX_CHARACTERS]
        examples = [text[:_MAX_CHARACTERS] for text in capability.examples if text.strip()]
        return cls(capability.name, title, summary, tuple(examples[:_MAX_EXAMPLES]))


def _parameters(schema_json: str) -> Iterator[str]:
    try:
        schemas = [jsontext.decode(schema_json.encode())]
    except jsontext.JsonError:  # it has none
        return
    for schema in schemas:
        properties = schema.get("properties") if isinstance(schema, dict) else None
        if not isinstance(properties, dict):
            continue
        for name, field in properties.items():
            details = field if isinstance(field, dict) else {}
            choices = details.get("enum")
            texts = [details.get("description"), *(choices if isinstance(choices, list) else ())]
            yield " ".join([spaced(name), *(text for text in texts if isinstance(text, str))])
            schemas += [details, details.get("items")]
