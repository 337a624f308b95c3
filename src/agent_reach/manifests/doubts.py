"""What is valid, but probably not what its writer meant."""

from collections.abc import Iterator

from agent_reach import jsontext
from agent_reach.descriptors import is_read
from agent_reach.errors import Problem
from agent_reach.manifests.shapes import JSON_SUFFIX, SCHEMA_FIELDS
from agent_reach.manifests.shorthand import KEYWORDS
from agent_reach.v1.document_pb2 import Document


def doubts(document: Document) -> Iterator[Problem]:
    if not document.HasField("capability"):
        return
    capability = document.capability
    if not capability.description:
        yield Problem("capability", "has no description, so plain words will hardly find it")
    if capability.retry.attempts > 1 and not (is_read(capability) or capability.idempotent):
        message = "is a write that is not idempotent, so retry covers only what was never sent"
        yield Problem("capability.retry", message)
    for field in SCHEMA_FIELDS:
        names = jsontext.from_text(getattr(capability, field) or "{}").get("properties", {}).keys()
        if "type" in names and names <= KEYWORDS:
            yield Problem(
                f"capability.{field}",
                f"{field.removesuffix(JSON_SUFFIX)} is an object with a field named `type`. "
                "For JSON Schema of another type than object, add a `$schema` line",
            )
