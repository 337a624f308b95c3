"""keys."""

from typing import TYPE_CHECKING, Final

import click

from agent_reach.cli import output
from agent_reach.cli.options import with_mesh

if TYPE_CHECKING:
    from agent_reach.cli.session import Session


@click.group()
def keys() -> None:
    """Make API keys."""


@keys.command()
@click.argument("agent")
@with_mesh
async def create(session: "Session", agent: str, as_json: bool) -> None:
    """Make a key for AGENT, and print its token. It is shown only this once."""
    from agent_reach.v1.registry_pb2 import CreateKeyRequest

    key = await session.registry(lambda stub: stub.CreateKey, CreateKeyRequest(agent=agent))
    if as_json:
        output.print_json({"id": key.id, "agent": key.agent, "token": key.token})
    else:
        click.echo(key.token)
    output.warn_of_lag(key.lagging)


COMMANDS: Final = (keys,)
