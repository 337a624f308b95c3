"""inbox."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Final

import click

from agent_reach.cli import output
from agent_reach.cli.options import read_data, with_mesh

if TYPE_CHECKING:
    from agent_reach.cli.session import Session
    from agent_reach.v1.inbox_pb2 import InboxItem

_TIMEOUT_S: Final = 30


@click.group()
def inbox() -> None:
    """See and settle what needs a person."""


@inbox.command("list")
@click.option("--all", "closed_too", is_flag=True, help="Closed items too.")
@with_mesh
async def list_items(session: "Session", closed_too: bool, as_json: bool) -> None:
    """List the open items, oldest first."""
    from agent_reach import jsontext
    from agent_reach.v1.dispatcher_pb2 import ListInboxRequest

    request = ListInboxRequest(all=closed_too)
    items = await session.collect(session.services.dispatchers, "ListInbox", request, "items")
    rows = [_row(item) for item in items]
    if as_json:
        output.print_json(rows)
        return
    output.print_table(
        ("ID", "OPENED (UTC)", "CAPABILITY", "CALLER", "ENVELOPE", "EFFECT", "PAYLOAD"),
        [
            (
                row["id"],
                f"{datetime.fromtimestamp(row['opened_at_ms'] / 1000, UTC):%Y-%m-%d %H:%M:%S}",
                *(row[name] for name in ("capability", "source_agent", "envelope_id", "effect")),
                jsontext.to_text(row["payload"])[:70] if row["payload"] is not None else "",
            )
            for row in rows
        ],
    )


@inbox.command()
@click.argument("item_id", metavar="ID")
@click.option("--applied", is_flag=True, help="The write happened.")
@click.option("--not-applied", is_flag=True, help="It did not, and may be sent again.")
@click.option("--data", "-d", metavar="JSON", help="With --applied: stands for the lost reply.")
@with_mesh
async def resolve(
    session: "Session",
    item_id: str,
    applied: bool,
    not_applied: bool,
    data: str | None,
    as_json: bool,
) -> None:
    """Say whether a write with an unknown outcome happened. ID is the item's or the envelope's."""
    from agent_reach import jsontext
    from agent_reach.v1.dispatcher_pb2 import ResolveInboxItemRequest
    from agent_reach.v1.result_pb2 import EFFECT_APPLIED, EFFECT_NONE

    if applied == not_applied:
        raise click.UsageError("Give either --applied or --not-applied.")
    request = ResolveInboxItemRequest(
        id=item_id,
        effect=EFFECT_APPLIED if applied else EFFECT_NONE,
        data=b"" if data is None else jsontext.encode(read_data(data)),
    )
    services = session.services
    item = await services.ask(
        services.dispatchers, lambda s: s.ResolveInboxItem, request, _TIMEOUT_S
    )
    if as_json:
        output.print_json(_row(item))
    else:
        click.echo(f"Item {item.id} is closed: the write was {'' if applied else 'not '}applied.")


def _row(item: "InboxItem") -> dict[str, Any]:
    from agent_reach import jsontext
    from agent_reach.transport.outcomes import EFFECTS
    from agent_reach.v1.inbox_pb2 import InboxKind

    return {field.name: getattr(item, field.name) for field in item.DESCRIPTOR.fields} | {
        "kind": InboxKind.Name(item.kind).removeprefix("INBOX_KIND_").lower(),
        "payload": jsontext.decode(item.payload or b"null", exact=True),
        "effect": EFFECTS[item.effect],
    }


COMMANDS: Final = (inbox,)
