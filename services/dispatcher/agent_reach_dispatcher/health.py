"""The guards of the capabilities that have been called. They outlast a change of the catalog."""

from collections.abc import Collection, Mapping

from agent_reach.v1.capability_pb2 import Capability
from agent_reach_dispatcher.guards.breaker import Breaker
from agent_reach_dispatcher.guards.bulkhead import Bulkhead
from agent_reach_dispatcher.guards.retries import Retries
from agent_reach_dispatcher.targets import Choices, Target


class Guards:
    """A revision has its own breaker, so a bad canary cannot shut out the stable one."""

    def __init__(self, target: Target, bulkhead: Bulkhead) -> None:
        settings = Capability.FromString(target.guard_settings)
        self.breaker = Breaker(settings.circuit_breaker)
        self.retries = Retries(settings.retry)
        self.bulkhead = bulkhead
        self.usual_s = 0.0  # how long its last success took


class Health:
    def __init__(self) -> None:
        self._by_name: dict[str, tuple[Bulkhead, dict[str, Guards]]] = {}

    def of(self, target: Target) -> Guards:
        if target.guards is None:
            if target.name not in self._by_name:
                self._by_name[target.name] = (Bulkhead(target.current.concurrency), {})
            bulkhead, by_revision = self._by_name[target.name]
            if target.revision not in by_revision:
                by_revision[target.revision] = Guards(target, bulkhead)
            target.guards = by_revision[target.revision]
        return target.guards

    def welcome(self, names: Collection[str]) -> None:
        """A new instance serves these, so their open breakers need not wait to find out."""
        for name in self._by_name.keys() & names:
            for guards in self._by_name[name][1].values():
                guards.breaker.probe_next()

    def update(self, names: Collection[str], catalog: Mapping[str, Choices]) -> None:
        for name in self._by_name.keys() & names:
            if name not in catalog:
                del self._by_name[name]
                continue
            (bulkhead, by_revision), targets = self._by_name[name], catalog[name].all()
            bulkhead.resize(targets[0].current.concurrency)
            for revision in by_revision.keys() - {target.revision for target in targets}:
                del by_revision[revision]
