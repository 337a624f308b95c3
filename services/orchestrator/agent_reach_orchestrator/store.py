"""Runs in SQL: starting, claiming and saving them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Final

import sqlalchemy as sa

from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.envelope_pb2 import Envelope
from agent_reach.v1.orchestrator_pb2 import RUN_STATE_RUNNING, Step
from agent_reach_common.clock import now_ms
from agent_reach_common.sql import Database, insert
from agent_reach_orchestrator.progress import Ending
from agent_reach_orchestrator.tables import definitions, runs, steps

LEASE_MS: Final = 15_000


@dataclass(frozen=True, slots=True)
class Claim:
    """A run, and the right to carry it on until another orchestrator claims it."""

    key: int
    epoch: int
    envelope: Envelope
    definition: Capability
    steps: dict[str, Step]


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, envelope: Envelope, definition: Capability) -> Claim | None:
        """Store and claim a new run. None if its starter has one with that id already."""
        row = {
            "id": envelope.envelope_id,
            "started_by": envelope.source_agent,
            "workflow": definition.name,
            "version": definition.version,
            "revision": envelope.revision,
            "trace_id": envelope.trace_id,
            "envelope": envelope.SerializeToString(),
            "state": RUN_STATE_RUNNING,
            "started_at_ms": now_ms(),
            "epoch": 1,
            "due_at_ms": now_ms() + LEASE_MS,
        }
        stored = {"revision": envelope.revision, "capability": definition.SerializeToString()}

        def write(connection: sa.Connection) -> int | None:
            connection.execute(insert(connection, definitions).on_conflict_do_nothing(), stored)
            add_run = insert(connection, runs).on_conflict_do_nothing().returning(runs.c.key)
            return connection.execute(add_run, row).scalar()

        key = await self._database.write(write)
        return None if key is None else Claim(key, 1, envelope, definition, {})

    async def first_envelope(self, envelope: Envelope) -> Envelope:
        """The call that started the run which this one names."""
        query = sa.select(runs.c.envelope).where(
            runs.c.id == envelope.envelope_id, runs.c.started_by == envelope.source_agent
        )
        stored = await self._database.read(lambda connection: connection.scalars(query).one())
        return Envelope.FromString(stored)

    async def claim_due(self, most: int, held: Sequence[int] = ()) -> list[Claim]:
        """Take over runs that were let go, or whose lease has run out.

        Not those `held` here: after an outage, their steps in flight still have results to store.
        """
        is_due = (runs.c.due_at_ms <= now_ms()) & runs.c.key.not_in(held)
        due = sa.select(runs.c.key).where(is_due).order_by(runs.c.due_at_ms)

        def write(connection: sa.Connection) -> list[Claim]:
            keys = connection.scalars(due.limit(most).with_for_update(skip_locked=True)).all()
            claim = runs.update().where(runs.c.key.in_(keys))
            connection.execute(claim.values(epoch=runs.c.epoch + 1, due_at_ms=now_ms() + LEASE_MS))
            return [_read_claim(connection, key) for key in keys]

        if await self._database.read(lambda connection: connection.scalar(due.limit(1))) is None:
            return []
        return await self._database.write(write)

    async def extend(self, claims: Collection[Claim], lease_ms: int) -> None:
        """A lease of 0 lets the runs go, for any orchestrator to claim."""
        held = sa.tuple_(runs.c.key, runs.c.epoch).in_([(each.key, each.epoch) for each in claims])
        update = runs.update().where(held, runs.c.due_at_ms.is_not(None))
        if claims:
            update = update.values(due_at_ms=now_ms() + lease_ms)
            await self._database.write(lambda connection: connection.execute(update).rowcount)

    async def release_all(self) -> None:
        update = runs.update().where(runs.c.due_at_ms.is_not(None)).values(due_at_ms=0)
        await self._database.write(lambda connection: connection.execute(update).rowcount)

    async def save(self, claim: Claim, changed: Sequence[Step], ending: Ending | None) -> bool:
        """False, with nothing saved, if another orchestrator has claimed the run. Repeatable."""
        values: dict[str, object] = {"due_at_ms": now_ms() + LEASE_MS}
        if ending:
            values = {
                "state": ending.state,
                "output": ending.output,
                "error": ending.error.encode(),
                "ended_at_ms": now_ms(),
                "due_at_ms": None,
            }
        fenced = runs.update().where(runs.c.key == claim.key, runs.c.epoch == claim.epoch)
        rows = [
            {"run_key": claim.key, "node": s.id, "step": s.SerializeToString()} for s in changed
        ]

        def write(connection: sa.Connection) -> bool:
            if not connection.execute(fenced, values).rowcount:
                return False
            if rows:
                add = insert(connection, steps)
                upsert = add.on_conflict_do_update(
                    index_elements=["run_key", "node"], set_={"step": add.excluded.step}
                )
                connection.execute(upsert, rows)
            return True

        return await self._database.write(write)


def read_steps(connection: sa.Connection, run_key: int) -> dict[str, Step]:
    query = sa.select(steps.c.node, steps.c.step).where(steps.c.run_key == run_key)
    return {node: Step.FromString(step) for node, step in connection.execute(query)}


def read_definition(connection: sa.Connection, revision: str) -> Capability:
    query = sa.select(definitions.c.capability).where(definitions.c.revision == revision)
    return Capability.FromString(connection.scalars(query).one())


def _read_claim(connection: sa.Connection, key: int) -> Claim:
    query = sa.select(runs.c.epoch, runs.c.envelope, runs.c.revision).where(runs.c.key == key)
    epoch, envelope, revision = connection.execute(query).one()
    definition = read_definition(connection, revision)
    return Claim(key, epoch, Envelope.FromString(envelope), definition, read_steps(connection, key))
