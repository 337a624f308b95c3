"""lint."""

from pathlib import Path
from typing import TYPE_CHECKING, Final

import click

from agent_reach.cli import output
from agent_reach.cli.options import files_argument, json_option, read_manifests

if TYPE_CHECKING:
    pass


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


COMMANDS: Final = (lint,)
