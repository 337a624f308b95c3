"""Runs as callers see them."""

from typing import Any, Final

import sqlalchemy as sa

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.limits import MAX_MESSAGE_BYTES
from agent_reach.v1 import orchestrator_pb2 as pb
from agent_reach_common import paging
from agent_reach_common.access import Caller
from agent_reach_common.sql import Database
from agent_reach_orchestrator.store import read_definition, read_steps
from agent_reach_orchestrator.tables import runs

_SUMMARY: Final = ("id", "workflow", "version", "state", "started_by", "trace_id")
_TIMES: Final = ("started_at_ms", "ended_at_ms")
_MAX_RUN_BYTES: Final = MAX_MESSAGE_BYTES // 2
_LEFT_OUT: Final = "Its data is stored, but too large to show with the rest of the run."
_COLUMNS: Final = [runs.c[name] for name in ("key", "error", *_SUMMARY, *_TIMES)]


class RunViews:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def find(self, caller: Caller, run_id: str, started_by: str = "") -> int:
        """The key of the caller's own run of that id; for an admin, failing that, anyone's."""
        query = sa.select(runs.c.started_by, runs.c.key).where(runs.c.id == _storable(run_id))
        for starter in filter(None, (started_by, "" if caller.is_admin else caller.name)):
            query = query.where(runs.c.started_by == _storable(starter))
        keys: dict[str, int] = await self._database.read(
            lambda connection: dict(connection.execute(query).all())
        )
        if not keys:
            raise ReachError(Code.NOT_FOUND, f"There is no run with the id {run_id[:200]!r}.")
        if caller.name not in keys and len(keys) > 1:
            message = f"{', '.join(keys)} each started a run with that id. Name its starter."
            raise ReachError(Code.CONFLICT, message)
        return keys.get(caller.name) or next(iter(keys.values()))

    async def is_running(self, key: int) -> bool:
        query = sa.select(runs.c.state).where(runs.c.key == key)
        state = await self._database.read(lambda connection: connection.scalar(query))
        return bool(state == pb.RUN_STATE_RUNNING)

    async def get(self, key: int, *, with_steps: bool = True) -> pb.Run:
        query = sa.select(*_COLUMNS, runs.c.output, runs.c.revision).where(runs.c.key == key)

        def read(connection: sa.Connection) -> pb.Run:
            row = connection.execute(query).one()
            run = _summary(row)
            run.output = row.output or b""
            if with_steps:
                stored = read_steps(connection, key)
                for node in read_definition(connection, row.revision).backend.workflow.nodes:
                    pending = pb.Step(id=node.id, state=pb.STEP_STATE_PENDING)
                    run.steps.append(stored.get(node.id, pending))
                _fit_in_one_message(run)
            return run

        return await self._database.read(read)

    async def page(self, caller: Caller, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        size = paging.page_size(request.page_size)
        query = sa.select(*_COLUMNS).order_by(runs.c.key.desc()).limit(size + 1)
        if not caller.is_admin:
            query = query.where(runs.c.started_by == caller.name)
        if request.workflow:
            query = query.where(runs.c.workflow == _storable(request.workflow))
        if request.state:
            query = query.where(runs.c.state == sa.literal(request.state, sa.Integer))
        if place := paging.read_token(request.page_token, paging.Place):
            query = query.where(runs.c.key < place.row)
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        token = paging.write_token((rows[size - 1].key, 0)) if len(rows) > size else ""
        return pb.ListRunsResponse(runs=map(_summary, rows[:size]), next_page_token=token)


def _summary(row: Any) -> pb.Run:
    fields = {name: getattr(row, name) for name in (*_SUMMARY, *_TIMES)}
    return pb.Run(**fields, error=row.error)


def _fit_in_one_message(run: pb.Run) -> None:
    """Leave out the largest steps' data, or a run with large results could never be read."""
    excess = run.ByteSize() - _MAX_RUN_BYTES
    for step in sorted(run.steps, key=lambda step: len(step.result.data), reverse=True):
        if excess <= 0 or len(step.result.data) <= len(_LEFT_OUT):
            return
        excess -= len(step.result.data) - len(_LEFT_OUT)
        step.result.data = b""
        step.result.error = step.result.error or _LEFT_OUT


def _storable(text: str) -> str:
    if not text.isprintable():
        raise ReachError(Code.BAD_REQUEST, "A name or an id has printable characters only.")
    return text
