"""run."""

import shlex
from typing import TYPE_CHECKING, Final

import click

from agent_reach.cli import output
from agent_reach.cli.options import GroupWithDefault, data_option, read_data, with_mesh

if TYPE_CHECKING:
    from agent_reach.cli.session import Session
    from agent_reach.results import Run


@click.group(cls=GroupWithDefault, default="start")
def run() -> None:
    """Run workflows. `run NAME` is short for `run start NAME`."""


@run.command()
@click.argument("workflow")
@data_option
@click.option("--run-id", default="", help="Names the run. The same id again gives the same run.")
@click.option("--session-id", default="", help="Passed on to every step.")
@click.option(
    "--wait",
    "wait_s",
    type=float,
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the end. With 0, being accepted is success.",
)
@with_mesh
async def start(
    session: "Session",
    workflow: str,
    data: str,
    run_id: str,
    session_id: str,
    wait_s: float,
    as_json: bool,
) -> None:
    """Start WORKFLOW with --data as its context, and wait for it."""
    if not wait_s >= 0:
        raise click.BadParameter("give 0 or more seconds.", param_hint="--wait")
    started = await session.start_run(
        workflow, read_data(data), run_id=run_id, session_id=session_id
    )
    ended = await session.wait_run(started.id, wait_s)
    _print_run(ended, as_json)
    if ended.state == "RUNNING":
        output.note(f"The run goes on. See it with `agent-reach run show {shlex.quote(ended.id)}`.")
    if ended.state != "SUCCEEDED" and (wait_s or ended.state != "RUNNING"):
        raise SystemExit(1)


@run.command()
@click.argument("run_id")
@click.option(
    "--started-by", default="", metavar="AGENT", help="Tells apart runs that have one id."
)
@with_mesh
async def show(session: "Session", run_id: str, started_by: str, as_json: bool) -> None:
    """Show a run and its steps."""
    _print_run(await session.wait_run(run_id, 0, started_by=started_by), as_json)


@run.command("list")
@click.option("--workflow", default="", help="Only this workflow's runs.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@with_mesh
async def list_runs(session: "Session", workflow: str, limit: int, as_json: bool) -> None:
    """List runs, newest first."""
    from agent_reach.results import Run
    from agent_reach.v1.orchestrator_pb2 import ListRunsRequest

    peers, request = session.services.orchestrators, ListRunsRequest(workflow=workflow)
    found = [
        Run.from_proto(r) for r in await session.collect(peers, "ListRuns", request, "runs", limit)
    ]
    if as_json:
        output.print_json(found)
        return
    rows = [(each.id, each.workflow, each.version, each.state, each.started_by) for each in found]
    output.print_table(("ID", "WORKFLOW", "VERSION", "STATE", "STARTED BY"), rows)


def _print_run(shown: "Run", as_json: bool) -> None:
    if as_json:
        output.print_json(shown)
        return
    click.echo(f"Run {shown.id} of {shown.workflow}: {shown.state}")
    rows = [
        (step.id, step.state, *((r.capability, r.code) if (r := step.result) else ("", "")))
        for step in shown.steps.values()
    ]
    output.print_table(("NODE", "STATE", "CAPABILITY", "CODE"), rows)
    if shown.error:
        output.note(shown.error)
    if shown.state == "SUCCEEDED":
        output.print_json(shown.output)


COMMANDS: Final = (run,)
