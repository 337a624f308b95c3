"""What every backend does."""

from abc import ABC, abstractmethod

from agent_reach.codes import Code
from agent_reach.transport.outcomes import failure
from agent_reach.v1.result_pb2 import Result
from agent_reach_dispatcher.call import Call
from agent_reach_dispatcher.ledger import identity


class Backend(ABC):
    __slots__ = ()

    @abstractmethod
    async def send(self, call: Call, patience_s: float) -> Result:
        """Send the call at most once, by its `attempt_deadline`, and wait `patience_s` longer.

        The result's effect says whether the request was executed, be it a read or a write: NONE
        only where it provably was not.
        """

    def is_run_by(self, agent: str, owner: str) -> bool:
        """Whether a call that is meant for that agent alone may go here."""
        return agent == owner

    def is_served(self) -> bool:
        """False if it is known beforehand that nothing is there to take a call."""
        return True


class UnknownBackend(Backend):
    """One that a newer registry has accepted, in the middle of an upgrade."""

    async def send(self, call: Call, patience_s: float) -> Result:
        message = f"This dispatcher is too old for the backend of {call.target.name}."
        return failure(Code.UNAVAILABLE, message)


def idempotency_key(call: Call) -> str:
    return identity.idempotency_key(call.caller.name, call.target.name, call.envelope_id)
