"""A document as it was typed: text with line numbers, before any meaning is given to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final

from agent_reach import jsontext

_NULLS: Final = frozenset({"", "~", "null", "Null", "NULL"})
_JSON_BOOLEANS: Final = {
    spelling: word == "true"
    for word in ("true", "false")
    for spelling in (word, word.title(), word.upper())
}
FLAGS: Final = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# JSON's numbers, and `.5`. So 007, 1_000, +49301234 and 12:30 stay the text that they are.
_NUMBER: Final = re.compile(r"(-?)(?:(0|[1-9][0-9]*)|(?=\.))(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class LineError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int
    plain: bool = False  # typed without quotes, so it may be a number, a boolean or null

    @classmethod
    def of(cls, value: Any, line: int) -> "Node":
        """The tree for Python data, in which some parts may be nodes already."""
        if isinstance(value, Node):
            return value
        if isinstance(value, Mapping):
            return cls({str(key): cls.of(item, line) for key, item in value.items()}, line)
        if isinstance(value, list | tuple):
            return cls([cls.of(item, line) for item in value], line)
        if isinstance(value, str):
            return cls(value, line)
        return cls(jsontext.to_text(value), line, plain=True)

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in _NULLS

    @property
    def is_blank(self) -> bool:
        return self.is_null or (isinstance(self.value, str) and not self.value.strip())

    def text(self, subject: str) -> str:
        if not isinstance(self.value, str):
            hint = " (quote text that has a colon or starts with a bracket)"
            raise LineError(self.line, f"{subject} must be text{hint}")
        return self.value.strip()

    def flag(self, subject: str) -> bool:
        flag = FLAGS.get(self.value.lower()) if isinstance(self.value, str) else None
        if flag is None:
            raise LineError(self.line, f"{subject} must be true or false")
        return flag

    def fields(self, subject: str) -> "dict[str, Node]":
        if not isinstance(self.value, dict):
            raise LineError(self.line, f"{subject} must be a mapping of `name: value` lines")
        return self.value

    def json(self) -> Any:
        value = self.value
        if isinstance(value, dict):
            return {key: item.json() for key, item in value.items()}
        if isinstance(value, list):
            return [item.json() for item in value]
        if not self.plain:
            return value
        if value in _NULLS:
            return None
        if (number := _NUMBER.fullmatch(value)) and (number[2] or number[3]):
            sign, whole, fraction, exponent = number.groups("")
            try:
                return jsontext.from_text(f"{sign}{whole or 0}{fraction}{exponent}")
            except jsontext.JsonError:
                raise LineError(self.line, f"{value[:40]} is too large; quote it") from None
        return _JSON_BOOLEANS.get(value, value)
