"""call and result."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, Final

import click

from agent_reach.cli import output
from agent_reach.cli.options import data_option, read_data, with_mesh

if TYPE_CHECKING:
    from agent_reach.cli.session import Session
    from agent_reach.results import Result


@click.command()
@click.argument("target_capability", required=False, metavar="NAME")
@data_option
@click.option("--intent", help="A request in plain words, in place of NAME.")
@click.option("--allow-writes", is_flag=True, help="Let --intent run a write.")
@click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="How long to wait.")
@click.option("--envelope-id", help="The same id again gets a write's first result.")
@click.option("--session-id", help="Keeps calls on one side of a rollout.")
@click.option("--agent", "agent_id", help="Only this agent's instances may serve it.")
@click.option("--version", help="Pins a version or a revision.")
@with_mesh
async def call(session: "Session", data: str, as_json: bool, **arguments: Any) -> None:
    """Call a capability, and print its reply."""
    print_result(await session.reach(payload=read_data(data), **arguments), as_json)


@click.command()
@click.argument("envelope_id")
@click.option(
    "--wait",
    "wait_s",
    type=click.IntRange(0),
    default=0,
    metavar="SECONDS",
    help="For one that is in flight, accepted or unknown.",
)
@with_mesh
async def result(session: "Session", envelope_id: str, wait_s: int, as_json: bool) -> None:
    """Print the result of one of your own earlier writes."""
    print_result(await session.result(envelope_id, wait_s), as_json)


def print_result(result: "Result", as_json: bool) -> None:
    if as_json:
        values = {field.name: getattr(result, field.name) for field in fields(result)}
        output.print_json({"ok": result.ok, "status_code": result.status_code, **values})
    else:
        if result.ok or result.data is not None:
            output.print_json(result.data)
        served = " ".join(filter(None, (result.capability, result.version)))
        done = f"from {served} (trace {result.trace_id})"
        output.note(f"{result.code} {done}" if result.ok else f"{result.code}: {result.error}")
    if not result.ok:
        raise SystemExit(1)


COMMANDS: Final = (call, result)
