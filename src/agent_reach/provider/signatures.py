"""A function's type hints as schemas, and payloads as its arguments."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from agent_reach.provider.context import Context


class ArgumentError(Exception):
    """The payload does not fit the function, which was therefore not run."""


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        hints = typing.get_type_hints(function, include_extras=True)
        self._context_parameters: list[str] = []
        self._parameters: dict[str, str] = {}
        fields: dict[str, Any] = {}
        parameters = list(inspect.signature(function).parameters.items())
        if parameters and parameters[0][0] == "self":  # a method is served once it is bound
            del parameters[0]
        for name, parameter in parameters:
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{function.__name__}: a payload cannot fill {parameter}")
            if hints.get(name) in (Context, Context | None):
                self._context_parameters.append(name)
                continue
            # Fields go by number, so that parameters may be called `schema` or `copy`.
            field = f"field_{len(fields)}"
            default = ... if parameter.default is parameter.empty else parameter.default
            hint = typing.Annotated[hints.get(name, Any), pydantic.Field(alias=name)]  # type: ignore[valid-type]
            fields[field] = (hint, default)
            self._parameters[field] = name
        config = pydantic.ConfigDict(extra="forbid")
        self._arguments = pydantic.create_model(function.__name__, __config__=config, **fields)
        self._result = pydantic.TypeAdapter[Any](hints.get("return", Any))

    def input_schema(self) -> dict[str, Any]:
        return dict(self._arguments.model_json_schema(schema_generator=_WithoutFieldTitles))

    def output_schema(self) -> dict[str, Any]:
        return self._result.json_schema(mode="serialization", schema_generator=_WithoutFieldTitles)

    def arguments(self, context: Context) -> dict[str, Any]:
        try:
            parsed = self._arguments.model_validate(context.payload)
        except pydantic.ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
            raise ArgumentError("; ".join(faults)) from None
        arguments = {name: getattr(parsed, field) for field, name in self._parameters.items()}
        return arguments | dict.fromkeys(self._context_parameters, context)

    def to_json(self, result: Any) -> Any:
        return self._result.dump_python(result, mode="json", by_alias=True, warnings=False)
