"""Who is calling, and what they may do."""

import hashlib
import hmac
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Final

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.rates import Rate, parse_rate
from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.catalog_pb2 import Instance
from agent_reach.v1.connection_pb2 import Connection
from agent_reach_common.snapshot import Snapshot

ADMIN: Final = "admin"  # the role, and the first agent that has it
MESH: Final = "*mesh"  # the services themselves; no agent's name can have a *


@dataclass(frozen=True, slots=True)
class Rules:
    """What a descriptor says of who may call it, in a form that is quick to ask."""

    owner: str
    roles: tuple[str, ...]

    @classmethod
    def of(cls, capability: Capability) -> "Rules":
        return cls(capability.owner, tuple(capability.roles))


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    roles: frozenset[str] = frozenset()
    owns: tuple[str, ...] = ()
    rate: Rate | None = None

    @property
    def is_admin(self) -> bool:
        return ADMIN in self.roles

    @property
    def is_service(self) -> bool:
        return self.name == MESH

    def may_call(self, capability: Capability | Rules) -> bool:
        roles = self.roles
        return (
            ADMIN in roles
            or capability.owner == self.name
            or not roles.isdisjoint(capability.roles)
        )

    def may_register(self, name: str) -> bool:
        return self.is_admin or any(fnmatchcase(name, pattern) for pattern in self.owns)

    def require_admin(self, action: str) -> None:
        if not self.is_admin:
            raise ReachError(Code.DENIED, f"Only an admin may {action}, and {self.name} is none.")


def may_use(connection: Connection, owner: str) -> bool:
    return owner == ADMIN or owner in connection.users


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Access:
    """Identities from the snapshot as it is now, so a revocation holds from the next call."""

    def __init__(self, snapshot: Snapshot, service_token: str) -> None:
        self._snapshot = snapshot
        self._service_token = service_token
        self.service_digest = token_digest(service_token)
        self._callers: dict[str, Caller] = {}
        self._generation = -1

    def identify(self, digest: str) -> Caller | None:
        if self._generation != self._snapshot.generation:
            self._generation = self._snapshot.generation
            self._callers = {self.service_digest: Caller(MESH)}
        caller = self._callers.get(digest)
        if caller is None:
            key = self._snapshot.api_keys.get(digest)
            if key and key.agent not in self._snapshot.disabled_agents:
                caller = self._callers[digest] = self.rights_of(key.agent)
        return caller

    def require(self, digest: str) -> Caller:
        caller = self.identify(digest)
        if caller is None:
            raise self.why_not(digest)
        return caller

    def why_not(self, digest: str) -> ReachError:
        """The error for a token that `identify` found nobody for."""
        if key := self._snapshot.api_keys.get(digest):
            return ReachError(
                Code.DENIED, f"The agent {key.agent} has been disabled by an operator."
            )
        return ReachError(
            Code.UNAUTHENTICATED,
            "The token is missing, unknown or revoked. An admin makes one with "
            "`agent-reach keys create AGENT`; give it in AGENT_REACH_TOKEN.",
        )

    def rights_of(self, name: str) -> Caller:
        """A name with no agent document, such as a team's, may only call what it owns."""
        agent = self._snapshot.agents.get(name)
        if agent is None:
            return Caller(name)
        return Caller(name, frozenset(agent.roles), tuple(agent.owns), parse_rate(agent.rate_limit))

    def dispatcher_token(self, instance: Instance) -> str:
        """What dispatchers show this one instance. It opens no other, and nothing stores it."""
        return self.derive_secret("instance", instance.id, instance.address)

    def derive_secret(self, *parts: str) -> str:
        message = "\0".join(parts).encode()
        return hmac.digest(self._service_token.encode(), message, "sha256").hex()
