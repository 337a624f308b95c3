"""The snapshot, compiled: all that a call needs is worked out when the catalog changes."""

import asyncio
import random
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final
from weakref import WeakValueDictionary

from agent_reach import descriptors
from agent_reach.schemas import Schema
from agent_reach.v1.catalog_pb2 import Entry, Registration, Revision
from agent_reach_common.access import Rules
from agent_reach_common.snapshot import Snapshot, split_key
from agent_reach_dispatcher.backends import Backends
from agent_reach_dispatcher.backends.base import Backend
from agent_reach_dispatcher.call import Handler
from agent_reach_dispatcher.metrics import Labels

_COMPILED_BETWEEN_CALLS: Final = 50


@dataclass(slots=True)
class Target:
    """One revision of one capability."""

    name: str
    version: str
    revision: str
    labels: Labels
    rules: Rules
    current_rules: Rules  # those of the revision that serves most calls
    read_only: bool
    idempotent: bool
    is_workflow: bool
    timeout_s: float
    cost: float
    input_schema: Schema | None
    output_schema: Schema | None
    backend: Backend
    chain: Handler = field(init=False)


class Choices:
    """The revisions of one capability, and which of them a call gets."""

    __slots__ = ("_registration", "_shares", "_stand_ins", "_targets")

    def __init__(self, registration: Registration, targets: dict[str, Target]) -> None:
        self._registration = registration
        self._targets = targets
        shares = [share for share in registration.rollout if share.percent]
        self._shares = tuple((targets[share.revision], share.percent) for share in shares)
        stand_ins = [share.revision for share in shares] + list(reversed(registration.standby))
        self._stand_ins = tuple(targets[revision] for revision in stand_ins)

    def choose(self, session_id: str) -> Target:
        chosen = self._shares[0][0] if len(self._shares) == 1 else self._draw(session_id)
        if len(self._stand_ins) == 1 or chosen.backend.is_served():
            return chosen
        return next((each for each in self._stand_ins if each.backend.is_served()), chosen)

    def pinned(self, version: str) -> Target | None:
        revision = descriptors.find_revision(self._registration, version)
        return self._targets[revision.id] if revision else None

    def all(self) -> list[Target]:
        return list(self._targets.values())

    def _draw(self, session_id: str) -> Target:
        # Shares are in order of age, so a session that has the new revision keeps it as that grows.
        seed = f"{self._registration.name}/{session_id}".encode()
        ticket = zlib.crc32(seed) % 100 if session_id else random.randrange(100)
        for target, percent in self._shares:
            ticket -= percent
            if ticket < 0:
                return target
        return self._shares[-1][0]


class Targets:
    def __init__(
        self, snapshot: Snapshot, backends: Backends, chain_for: Callable[[Target], Handler]
    ) -> None:
        self.by_name: dict[str, Choices] = {}
        self._snapshot = snapshot
        self._backends = backends
        self._chain_for = chain_for
        self._schemas: WeakValueDictionary[str, Schema] = WeakValueDictionary()

    async def update(self, changed: list[Entry]) -> None:
        """Calls go on meanwhile, and see all of the change at once."""
        names = [name for kind, name in (split_key(e.key) for e in changed) if kind == "capability"]
        compiled = {}
        for count, name in enumerate(names, start=1):
            if registration := self._snapshot.capabilities.get(name):
                compiled[name] = self._compile(registration)
            if count % _COMPILED_BETWEEN_CALLS == 0:
                await asyncio.sleep(0)
        self._backends.update(changed)
        for name in names:
            self.by_name.pop(name, None)
        self.by_name |= compiled

    def _compile(self, registration: Registration) -> Choices:
        current_rules = Rules.of(descriptors.primary(registration).capability)
        targets = {each.id: self._target(each, current_rules) for each in registration.revisions}
        return Choices(registration, targets)

    def _target(self, revision: Revision, current_rules: Rules) -> Target:
        capability = revision.capability
        name, version, rules = capability.name, capability.version, Rules.of(capability)
        target = Target(
            name=name,
            version=version,
            revision=revision.id,
            labels=(name, version, capability.layer),
            rules=current_rules if rules == current_rules else rules,
            current_rules=current_rules,
            read_only=descriptors.is_read(capability),
            idempotent=capability.idempotent,
            is_workflow=descriptors.backend_type(capability) == "workflow",
            timeout_s=descriptors.timeout_ms(capability) / 1000,
            cost=capability.cost,
            input_schema=self._schema(capability.input_schema_json),
            output_schema=self._schema(capability.output_schema_json),
            backend=self._backends.create(revision),
        )
        target.chain = self._chain_for(target)
        return target

    def _schema(self, text: str) -> Schema | None:
        if not text:
            return None
        schema = self._schemas[text] = self._schemas.get(text) or Schema(text)
        return schema
