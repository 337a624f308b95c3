"""What a handler knows about its call."""

import time
from contextvars import ContextVar
from typing import Any, Final

from agent_reach.v1.envelope_pb2 import Envelope


class Context:
    """One call. Calls made while it is handled carry its trace id, deadline and hop count on."""

    __slots__ = ("_deadline", "envelope", "payload")

    def __init__(self, envelope: Envelope, payload: Any) -> None:
        self.envelope = envelope
        self.payload = payload
        self._deadline = time.monotonic() + envelope.timeout_ms / 1000

    @property
    def capability(self) -> str:
        return self.envelope.target_capability

    @property
    def version(self) -> str:
        return self.envelope.version

    @property
    def source_agent(self) -> str:
        """Who is calling, as the mesh has verified it."""
        return self.envelope.source_agent

    @property
    def envelope_id(self) -> str:
        return self.envelope.envelope_id

    @property
    def trace_id(self) -> str:
        return self.envelope.trace_id

    @property
    def session_id(self) -> str:
        return self.envelope.session_id

    @property
    def hop_count(self) -> int:
        return self.envelope.hop_count

    @property
    def idempotency_key(self) -> str:
        """For a write: the same whenever this caller sends this envelope id."""
        return self.envelope.idempotency_key

    @property
    def remaining_s(self) -> float:
        """The time until the caller stops waiting."""
        return max(self._deadline - time.monotonic(), 0.0)

    def pass_on(self, nested: Envelope, timeout_s: float | None) -> float:
        """Make `nested` a part of this call, and return the time that it may take."""
        nested.trace_id = self.trace_id
        nested.parent_id = self.envelope_id
        nested.hop_count = self.hop_count + 1
        nested.session_id = nested.session_id or self.session_id
        return self.remaining_s if timeout_s is None else min(timeout_s, self.remaining_s)


current_call: Final[ContextVar[Context | None]] = ContextVar("current_call", default=None)
