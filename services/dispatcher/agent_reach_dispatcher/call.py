"""One call on its way through the stages."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

from agent_reach.transport.balancing import Link
from agent_reach.v1.envelope_pb2 import SENDING_FIRST, Envelope
from agent_reach.v1.result_pb2 import Result
from agent_reach_common.access import Caller
from agent_reach_dispatcher.ledger.records import Claim, Record

if TYPE_CHECKING:
    from agent_reach_dispatcher.mesh import Mesh
    from agent_reach_dispatcher.targets import Target


class Call:
    """Times are seconds on the monotonic clock. The defaults here cost a call nothing."""

    # Stages after authentication, resolution and validation may rely on these.
    caller: Caller = None  # type: ignore[assignment]
    asked: "Target" = None  # type: ignore[assignment]
    target: "Target" = None  # type: ignore[assignment]  # `asked`, or one of its fallbacks
    payload: Any = None
    is_from_service = False

    alternatives: Sequence[str] = ()  # what else an intent may mean
    attempts = 0
    attempt_deadline = math.inf
    link: Link | None = None  # the instance that the last attempt went to
    backend_failed: bool | None = None  # None if nothing was learnt about its health

    claim: Claim | None = None
    earlier: Record | None = None  # the call that stood in the claim's way
    business_key = ""  # as traces keep it
    is_claiming = False  # from here on, a caller's hanging up stops nothing
    restarted = 0.0  # when it took the place of an earlier call that was dropped unsent
    is_replay = False
    is_stamped = False  # its result names its ids and its target already
    hung_up = False
    in_doubt = False  # an attempt before the last may have been applied
    late_reply: asyncio.Task[Result] | None = None

    def __init__(self, mesh: "Mesh", envelope: Envelope, token_digest: str) -> None:
        self.mesh = mesh
        self.envelope = envelope
        self.token_digest = token_digest
        self.name = envelope.target_capability
        self.envelope_id = envelope.envelope_id
        self.trace_id = envelope.trace_id
        self.raw_payload = envelope.payload or b"{}"
        self.started = started = monotonic()
        self.deadline = started + (envelope.timeout_ms or math.inf) / 1000  # the caller's own
        self.states: list[tuple[int, float]] = []

    def enter(self, state: int) -> None:
        self.states.append((state, monotonic() - self.started))

    def note_link(self, link: Link) -> None:
        self.link = link

    @property
    def is_first_sending(self) -> bool:
        return self.envelope.sending == SENDING_FIRST or not self.envelope.envelope_id

    @property
    def may_write(self) -> bool:
        """False if neither this sending nor an earlier one of its id can be a write."""
        if choices := self.mesh.targets.by_name.get(self.name):
            return choices.has_writes
        return not self.is_first_sending if self.name else self.envelope.allow_writes

    @property
    def may_read(self) -> bool:
        choices = self.mesh.targets.by_name.get(self.name)
        return any(target.read_only for target in choices.all()) if choices else not self.name


Handler = Callable[[Call], Awaitable[Result]]
# A stage that has nothing to do after `proceed` is a plain function, which saves a coroutine.
Stage = Callable[[Call, Handler], Awaitable[Result]]
