"""JSON Schema validation."""

from itertools import islice
from typing import Any, Final

import jsonschema_rs

from agent_reach import jsontext

_MAX_FAULTS: Final = 5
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
            # Values are masked, as they may be secret or huge.
            self._validator = jsonschema_rs.validator_for(schema, offline=True, mask="the value")
        except jsontext.JsonError as error:
            raise SchemaError(str(error)) from None
        except jsonschema_rs.ValidationError as error:
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
                raise SchemaError(
                    f"has a $ref to something outside it; nothing is fetched ({error.message})"
                ) from None
            raise SchemaError(f"is not valid JSON Schema: {_describe(error)}") from None

    def faults(self, value: Any) -> str:
        """What is wrong with the value, or "" if it is valid."""
        if self._validator.is_valid(value):
            return ""
        return "; ".join(map(_describe, islice(self._validator.iter_errors(value), _MAX_FAULTS)))


def _describe(error: jsonschema_rs.ValidationError) -> str:
    place = ".".join(map(str, error.instance_path))
    return (f"{place}: {error.message}" if place else error.message)[:_MAX_FAULT_LENGTH]
