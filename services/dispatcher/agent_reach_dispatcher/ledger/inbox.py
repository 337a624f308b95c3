"""The inbox: what needs a person."""

from typing import Any

import sqlalchemy as sa

from agent_reach import jsontext
from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.limits import MAX_BATCH_BYTES
from agent_reach.transport.outcomes import EFFECTS, failure, success
from agent_reach.v1 import dispatcher_pb2 as pb
from agent_reach.v1.inbox_pb2 import InboxItem
from agent_reach.v1.result_pb2 import EFFECT_APPLIED, EFFECT_NONE, Result
from agent_reach_common import paging
from agent_reach_common.access import Caller
from agent_reach_common.sql import Database
from agent_reach_dispatcher.ledger import identity, records, settling
from agent_reach_dispatcher.tables import claims, inbox


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def page(self, caller: Caller, request: pb.ListInboxRequest) -> pb.ListInboxResponse:
        caller.require_admin("read the inbox")
        size = paging.page_size(request.page_size)
        after = paging.read_token(request.page_token, paging.Place) or paging.Place(0)
        query = sa.select(inbox).where(inbox.c.id > after.row).order_by(inbox.c.id).limit(size + 1)
        if not request.all:
            query = query.where(inbox.c.closed_at_ms.is_(None))

        def read(connection: sa.Connection) -> pb.ListInboxResponse:
            response, room = pb.ListInboxResponse(), MAX_BATCH_BYTES
            for row in connection.execute(query).all():
                if len(response.items) == size or room < 0:
                    response.next_page_token = paging.write_token((int(response.items[-1].id), 0))
                    break
                response.items.append(_item(connection, row))
                room -= response.items[-1].ByteSize()
            return response

        return await self._database.read(read)

    async def resolve(self, caller: Caller, request: pb.ResolveInboxItemRequest) -> InboxItem:
        caller.require_admin("resolve an unknown outcome")
        result = _finding(request)

        def write(connection: sa.Connection) -> InboxItem:
            row = _find(connection, request.id)
            record = records.read_record(connection, records.named(row.envelope_id, row.caller))
            by_id = sa.select(inbox).where(inbox.c.id == row.id)
            row = connection.execute(by_id).one()  # as it is now that its call is locked
            if row.closed_at_ms:
                if row.effect != request.effect:
                    closing = f"closed by {row.closed_by}, with the effect {EFFECTS[row.effect]}"
                    raise ReachError(Code.CONFLICT, f"Item {row.id} is already {closing}.")
            elif record is None or record.state != records.State.UNKNOWN:
                raise ReachError(Code.CONFLICT, "The call is being sent again. Look again shortly.")
            else:
                settling.settle(connection, record, result, caller.name)
                connection.execute(claims.update().where(record.is_it).values(unheard=False))
            return _item(connection, connection.execute(by_id).one())

        return await self._database.write(write)


def _finding(request: pb.ResolveInboxItemRequest) -> Result:
    if request.effect == EFFECT_NONE and not request.data:
        return failure(Code.UNAVAILABLE, "A person found that it did not happen. Send it again.")
    if request.effect != EFFECT_APPLIED:
        raise ReachError(Code.BAD_REQUEST, "The effect is APPLIED, or NONE with no data.")
    try:
        jsontext.decode(request.data or b"null")
    except jsontext.JsonError as error:
        raise ReachError(Code.BAD_REQUEST, f"The data {error}.") from None
    return success(request.data)


def _find(connection: sa.Connection, name: str) -> Any:
    """By the item's id, or else by its call's envelope id."""
    is_named = inbox.c.envelope_id == name if name.isprintable() else sa.false()
    if name.isascii() and name.isdecimal() and len(name) < 18:
        is_named = is_named | (inbox.c.id == int(name))
    rows = connection.execute(sa.select(inbox).where(is_named).order_by(inbox.c.id)).all()
    by_id = [row for row in rows if str(row.id) == name]
    found = by_id or [row for row in rows if not row.closed_at_ms] or rows[-1:]
    if not found:
        raise ReachError(Code.NOT_FOUND, f"The inbox has no item {name[:200]!r}.")
    if len(found) > 1:
        ids = ", ".join(str(row.id) for row in found)
        raise ReachError(Code.CONFLICT, f"Items {ids} have that envelope id. Name one of them.")
    return found[0]


def _item(connection: sa.Connection, row: Any) -> InboxItem:
    payload = sa.select(claims.c.payload).where(records.named(row.envelope_id, row.caller))
    return InboxItem(
        id=str(row.id),
        kind=row.kind,
        envelope_id=row.envelope_id,
        source_agent=row.caller,
        capability=row.capability,
        trace_id=row.trace_id,
        reason=row.reason,
        payload=b"" if row.closed_at_ms else connection.scalar(payload) or b"",
        idempotency_key=identity.idempotency_key(row.caller, row.capability, row.envelope_id),
        opened_at_ms=row.opened_at_ms,
        closed_at_ms=row.closed_at_ms,
        closed_by=row.closed_by,
        effect=row.effect,
    )
