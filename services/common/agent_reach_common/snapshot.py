"""The catalog and the live instances, as one process knows them."""

from collections.abc import Iterable
from typing import Any

from agent_reach.v1.catalog_pb2 import (
    ApiKey,
    DisabledAgent,
    Entry,
    Instance,
    InstanceKind,
    Receipt,
    Registration,
)
from agent_reach.v1.connection_pb2 import Connection
from agent_reach.v1.document_pb2 import Agent


def entry_of(kind: str, name: str, value: Any = None) -> Entry:
    """With no value, the entry removes the key."""
    entry = Entry(key=f"{kind}/{name}")
    if value is not None:
        getattr(entry, kind).CopyFrom(value)
    return entry


def split_key(key: str) -> tuple[str, str]:
    kind, _, name = key.partition("/")
    return kind, name


def is_removal(entry: Entry) -> bool:
    return entry.WhichOneof("value") is None


class Snapshot:
    """Its messages are shared, so never change one in place."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.capabilities: dict[str, Registration] = {}
        self.agents: dict[str, Agent] = {}
        self.connections: dict[str, Connection] = {}
        self.api_keys: dict[str, ApiKey] = {}  # by the token's SHA-256, in hex
        self.instances: dict[str, Instance] = {}
        self.receipts: dict[str, Receipt] = {}
        self.disabled_agents: dict[str, DisabledAgent] = {}
        self.generation = 0  # counts updates, for whatever is derived from the snapshot
        self.tables: dict[str, dict[str, Any]] = {
            "capability": self.capabilities,
            "agent": self.agents,
            "connection": self.connections,
            "api_key": self.api_keys,
            "instance": self.instances,
            "receipt": self.receipts,
            "disabled_agent": self.disabled_agents,
        }

    def update(self, entries: Iterable[Entry]) -> list[Entry]:
        """Take in the entries, and return those that changed anything."""
        changed = []
        for given in entries:
            kind, name = split_key(given.key)
            table = self.tables.get(kind)
            if table is None or given == self.entries.get(given.key):
                continue
            if not is_removal(given):
                entry = Entry()
                entry.CopyFrom(given)  # or it would keep the whole message that it came in alive
                self.entries[entry.key] = entry
                table[name] = getattr(entry, kind)
                changed.append(entry)
            elif self.entries.pop(given.key, None) is not None:
                del table[name]
                changed.append(given)
        self.generation += bool(changed)
        return changed

    def addresses(self, kind: InstanceKind.ValueType) -> list[str]:
        return sorted({each.address for each in self.instances.values() if each.kind == kind})
