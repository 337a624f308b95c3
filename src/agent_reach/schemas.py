"""JSON Schema validation."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, Final

import jsonschema_rs

from agent_reach import jsontext

# The time to compile a chain of references grows with the square of its length.
MAX_REFERENCES: Final = 10_000

_MAX_FAULTS: Final = 5
_MAX_PARTS_SEARCHED: Final = 1000
_MAX_FAULT_LENGTH: Final = 300


class SchemaError(ValueError):
    """The message completes a sentence such as "input_schema ..."."""


class Schema:
    """A compiled schema. Nothing that a `$ref` names is ever fetched."""

    __slots__ = ("__weakref__", "_validator")

    def __init__(self, text: str) -> None:
        try:
            schema = jsontext.from_text(text)
            if not isinstance(schema, dict):
                raise SchemaError("must be a JSON object")
            if _count_references(schema) > MAX_REFERENCES:
                raise SchemaError(f"has more $refs than the limit of {MAX_REFERENCES:,}")
            # Values are masked, as they may be secret or huge.
            self._validator = jsonschema_rs.validator_for(schema, offline=True, mask="the value")
        except jsontext.JsonError as error:
            raise SchemaError(str(error)) from None
        except jsonschema_rs.ValidationError as error:
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
                cause = error.message[:_MAX_FAULT_LENGTH]
                raise SchemaError(
                    f"has a $ref or $schema that is not found in it; nothing is fetched ({cause})"
                ) from None
            raise SchemaError(f"is not valid JSON Schema: {_describe(error)}") from None

    def faults(self, value: Any) -> str:
        """What is wrong with the value, or "" if it is valid."""
        if self._validator.is_valid(value):
            return ""
        return "; ".join(map(_describe, self._errors(value)))

    def _errors(self, value: Any) -> Iterable[jsonschema_rs.ValidationError]:
        # iter_errors builds every error before it gives the first: seconds, for a long list.
        if _is_small(value):
            return islice(self._validator.iter_errors(value), _MAX_FAULTS)
        try:
            self._validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            return [error]
        return []


def _count_references(schema: dict[str, Any]) -> int:
    text = jsontext.encode(schema)  # however a key was escaped, it now has one spelling
    return text.count(b'"$ref":') + text.count(b'"$dynamicRef":')


def _is_small(value: Any) -> bool:
    parts = [value]
    for part in parts:
        if isinstance(part, dict | list):
            if len(parts) + len(part) > _MAX_PARTS_SEARCHED:
                return False
            parts.extend(part.values() if isinstance(part, dict) else part)
    return True


def _describe(error: jsonschema_rs.ValidationError) -> str:
    place = ".".join(map(str, error.instance_path))
    return (f"{place}: {error.message}" if place else error.message)[:_MAX_FAULT_LENGTH]
