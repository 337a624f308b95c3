"""One call on its way through the stages."""

from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TYPE_CHECKING, Any

from agent_reach.v1.envelope_pb2 import Envelope
from agent_reach.v1.result_pb2 import Result
from agent_reach_common.access import Caller

if TYPE_CHECKING:
    from agent_reach_dispatcher.mesh import Mesh
    from agent_reach_dispatcher.targets import Target


class Call:
    """Times are seconds on the monotonic clock."""

    __slots__ = (
        "caller",
        "deadline",
        "envelope",
        "envelope_id",
        "mesh",
        "payload",
        "started",
        "states",
        "target",
        "token_digest",
        "trace_id",
    )

    payload: Any  # parsed, once the input has been validated

    def __init__(self, mesh: "Mesh", envelope: Envelope, token_digest: str) -> None:
        self.mesh = mesh
        self.envelope = envelope
        self.token_digest = token_digest
        self.envelope_id = envelope.envelope_id
        self.trace_id = envelope.trace_id
        self.started = monotonic()
        self.deadline = self.started + (envelope.timeout_ms or float("inf")) / 1000
        self.states: list[tuple[int, float]] = []
        # Stages that run after authentication and resolution may rely on these.
        self.caller: Caller = None  # type: ignore[assignment]
        self.target: Target = None  # type: ignore[assignment]

    def enter(self, state: int) -> None:
        self.states.append((state, monotonic() - self.started))

    @property
    def remaining_s(self) -> float:
        return self.deadline - monotonic()


Handler = Callable[[Call], Awaitable[Result]]
Stage = Callable[[Call, Handler], Awaitable[Result]]
