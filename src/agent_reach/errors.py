"""The SDK's exceptions."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_reach.codes import Code


class Problem(NamedTuple):
    """A fault in a document. `path` names the field as the contracts do: `backend.http.url`."""

    path: str
    message: str


class ReachError(Exception):
    """An operation other than a call failed. A failed call is a result instead."""

    def __init__(self, code: Code, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.problems = problems

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Refusal(Exception):
    """Raised by a handler to say no. The caller gets FAILED, with this message.

    It promises that nothing was done. Any other exception leaves a write's outcome unknown.
    """
