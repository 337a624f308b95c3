"""A node's payload, from its `input` and the schema of the capability that it calls."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from agent_reach import jsontext
from agent_reach.workflows.references import CONTEXT, MISSING, Template


class PayloadError(ValueError):
    pass


def payload_for(template: Template | None, values: Mapping[str, Any], schema_text: str) -> Any:
    schema = jsontext.from_text(schema_text or "{}")
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if template is None:
        context = values[CONTEXT] if isinstance(values[CONTEXT], dict) else {}
        return {name: context[name] for name in (*properties, *required) if name in context}
    payload, shape = template.fill(values), template.shape
    if payload is MISSING:
        return {}
    if not isinstance(payload, dict) and (properties or required):
        fields = required or list(properties)
        if len(fields) != 1:
            raise PayloadError(
                f"Its input is one value, but the capability takes {', '.join(fields)}. "
                "Give the input as a mapping."
            )
        payload, shape = {fields[0]: payload}, {fields[0]: shape}
    # `zip: 10115` or `release: 1.10`, typed for a field that takes text, means that text.
    for name, typed in shape.items() if isinstance(shape, dict) else ():
        field = properties.get(name)
        takes_text = isinstance(field, dict) and field.get("type") == "string"
        if takes_text and type(typed) in (int, float, Decimal):
            payload[name] = jsontext.to_text(typed)
    return payload
