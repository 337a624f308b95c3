"""apply, diff, lint, get and delete."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import click

from agent_reach.cli import output
from agent_reach.cli.options import files_argument, json_option, with_mesh
from agent_reach.codes import Code
from agent_reach.errors import ReachError

if TYPE_CHECKING:
    from agent_reach.cli.session import Session
    from agent_reach.manifests import Source
    from agent_reach.v1.document_pb2 import Document
    from agent_reach.v1.registry_pb2 import Change, ChangeResponse

_KINDS: Final = {
    "capabilities": "capability",
    "workflows": "workflow",
    "agents": "agent",
    "connections": "connection",
    "instances": "instance",
}


def read_manifests(files: Sequence[Path]) -> "list[Source]":
    from agent_reach import manifests

    sources = manifests.load(files)
    if not sources:
        raise ReachError(Code.BAD_REQUEST, f"There is no document in {', '.join(map(str, files))}.")
    return sources


@click.command()
@files_argument
@click.option(
    "--percent",
    type=click.IntRange(0, 100),
    help="The share of calls that a new revision starts with.  [default: 100]",
)
@with_mesh
async def apply(session: "Session", files: list[Path], percent: int | None, as_json: bool) -> None:
    """Store the manifests in FILES (or folders, or - for stdin): all of them or none."""
    _print_changes(await session.apply(read_manifests(files), percent=percent), as_json)


@click.command()
@files_argument
@click.option("--check", is_flag=True, help="Exit 1 if anything would change.")
@with_mesh
async def diff(session: "Session", files: list[Path], check: bool, as_json: bool) -> None:
    """Show what `apply` would change."""
    response = await session.apply(read_manifests(files), dry_run=True)
    diffs = [_diff(change) for change in response.changes]
    if as_json:
        rows = zip(response.changes, diffs, strict=True)
        output.print_json({"changes": [_row(change) | {"diff": text} for change, text in rows]})
    else:
        click.echo("".join(diffs) or "No changes.\n", nl=False)
    if check and any(diffs):
        raise SystemExit(1)


@click.command()
@files_argument
@json_option
def lint(files: list[Path], as_json: bool) -> None:
    """Check manifests without a mesh."""
    from agent_reach.manifests.doubts import doubts
    from agent_reach.manifests.unsupported import unsupported

    sources = read_manifests(files)
    warnings = [
        source.describe(problem)
        for source in sources
        for problem in (*unsupported(source.document), *doubts(source.document))
    ]
    if as_json:
        output.print_json({"ok": True, "documents": len(sources), "warnings": warnings})
        return
    for warning in warnings:
        output.note(f"warning: {warning}")
    click.echo(f"Documents: {len(sources)}. Errors: 0. Warnings: {len(warnings)}.")


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND] [NAME]")
@with_mesh
async def get(session: "Session", words: Sequence[str], as_json: bool) -> None:
    """List capabilities, workflows, agents, connections or instances, or show one manifest."""
    from agent_reach.manifests import printer
    from agent_reach.v1.registry_pb2 import ListDocumentsRequest

    kind, names = _kind_and_names(words)
    if len(names) > (kind != "instance"):
        raise click.UsageError("Give a kind, the name of one document, or both.")
    if kind == "instance":
        await _list_instances(session, as_json)
        return
    request = ListDocumentsRequest(kind=kind, name=names[0] if names else "")
    documents = await session.collect(
        session.services.registry, "ListDocuments", request, "documents"
    )
    if names and not documents:
        raise ReachError(Code.NOT_FOUND, f"There is no {kind} named {names[0]!r}.")
    if as_json:
        manifests = [printer.to_manifest(document) for document in documents]
        output.print_json(manifests[0] if names else manifests)
    elif names:
        click.echo(printer.to_yaml(documents[0]), nl=False)
    else:
        _print_documents(kind, documents)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[KIND] NAME...")
@with_mesh
async def delete(session: "Session", words: Sequence[str], as_json: bool) -> None:
    """Remove capabilities, or documents of another KIND: all of them or none."""
    from agent_reach.v1.registry_pb2 import DeleteRequest, DocumentName

    kind, names = _kind_and_names(words)
    if not names:
        raise click.UsageError(f"Name the {kind} to delete.")
    request = DeleteRequest(names=[DocumentName(kind=kind, name=name) for name in names])
    _print_changes(await session.registry(lambda stub: stub.Delete, request), as_json)


@click.command()
@click.argument("lost_store")
@with_mesh
async def adopt(session: "Session", lost_store: str, as_json: bool) -> None:
    """After etcd was wiped, have the services give up their snapshots of LOST_STORE."""
    from agent_reach.v1.registry_pb2 import AdoptStoreRequest

    request = AdoptStoreRequest(replaces=lost_store)
    response = await session.registry(lambda stub: stub.AdoptStore, request)
    if as_json:
        output.print_json({"replaces": lost_store, "lagging": list(response.lagging)})
    else:
        click.echo(f"This store now replaces {lost_store}.")
    output.warn_of_lag(response.lagging)


def _kind_and_names(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    kind = _KINDS.get(words[0], words[0]) if words else ""
    return (kind, words[1:]) if kind in _KINDS.values() else ("capability", words)


def _row(change: "Change") -> dict[str, str]:
    from agent_reach.v1.registry_pb2 import Action

    action = Action.Name(change.action).removeprefix("ACTION_").lower()
    return {"kind": change.kind, "name": change.name, "action": action, "revision": change.revision}


def _print_changes(response: "ChangeResponse", as_json: bool) -> None:
    rows = [_row(change) for change in response.changes]
    if as_json:
        output.print_json({"changes": rows, "lagging": list(response.lagging)})
    else:
        output.print_table(("KIND", "NAME", "ACTION", "REVISION"), [[*r.values()] for r in rows])
    output.warn_of_lag(response.lagging)


def _diff(change: "Change") -> str:
    from agent_reach.manifests.printer import to_yaml

    before, after = (
        to_yaml(side).splitlines(keepends=True) if side.WhichOneof("kind") else []
        for side in (change.before, change.after)
    )
    subject = f"{change.kind} {change.name}"
    return "".join(difflib.unified_diff(before, after, f"{subject} (now)", f"{subject} (applied)"))


def _print_documents(kind: str, documents: "Sequence[Document]") -> None:
    from agent_reach.descriptors import backend_type, is_read

    header: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    if kind == "agent":
        header = ("NAME", "ROLES", "OWNS", "DESCRIPTION")
        agents = [document.agent for document in documents]
        rows = [(a.name, ",".join(a.roles), ",".join(a.owns), a.description) for a in agents]
    elif kind == "connection":
        header = ("NAME", "URL", "USERS")
        connections = [document.connection for document in documents]
        rows = [
            (c.name, c.url.value or c.url.env or c.url.file, ",".join(c.users)) for c in connections
        ]
    else:
        header = ("NAME", "VERSION", "BACKEND", "ACCESS", "OWNER", "DESCRIPTION")
        rows = [
            (
                c.name,
                c.version,
                backend_type(c),
                "read" if is_read(c) else "write",
                c.owner,
                c.description,
            )
            for c in (document.capability for document in documents)
        ]
    output.print_table(header, rows)


async def _list_instances(session: "Session", as_json: bool) -> None:
    from agent_reach.v1.registry_pb2 import ListInstancesRequest

    registry = session.services.registry
    instances = await session.collect(
        registry, "ListInstances", ListInstancesRequest(), "instances"
    )
    rows = [(i.id, i.address, [offer.capability for offer in i.offers]) for i in instances]
    if as_json:
        output.print_json([dict(zip(("id", "address", "serves"), r, strict=True)) for r in rows])
    else:
        output.print_table(("ID", "ADDRESS", "SERVES"), [(*r[:2], ", ".join(r[2])) for r in rows])


COMMANDS: Final = (apply, diff, lint, get, delete, adopt)
