"""What every backend does."""

import hashlib
from abc import ABC, abstractmethod

from agent_reach.codes import Code
from agent_reach.transport.outcomes import failure
from agent_reach.v1.result_pb2 import Result
from agent_reach_dispatcher.call import Call


class Backend(ABC):
    __slots__ = ()

    @abstractmethod
    async def send(self, call: Call) -> Result:
        """Send the call at most once, and return by its deadline.

        The result's effect says whether the request was executed, be it a read or a write: NONE
        only where it provably was not.
        """

    def is_served(self) -> bool:
        """False if it is known beforehand that nothing is there to take a call."""
        return True


class UnknownBackend(Backend):
    """One that a newer registry has accepted, in the middle of an upgrade."""

    async def send(self, call: Call) -> Result:
        message = f"This dispatcher is too old for the backend of {call.target.name}."
        return failure(Code.UNAVAILABLE, message)


def idempotency_key(call: Call) -> str:
    """Lets a backend know a write again. Two callers' envelope ids never collide in it."""
    identity = f"{call.caller.name}\0{call.target.name}\0{call.envelope_id}"
    return hashlib.sha256(identity.encode()).hexdigest()[:32]
