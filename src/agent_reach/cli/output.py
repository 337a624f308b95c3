"""Tables for people, and JSON for scripts."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Final

import click

from agent_reach.errors import ReachError

_MAX_CELL_LENGTH: Final = 70


def print_json(value: Any) -> None:
    import msgspec

    encoded = msgspec.json.Encoder(decimal_format="number").encode(value)
    click.echo(msgspec.json.format(encoded))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(_width(row[column]) for row in cells) for column in range(len(header))]
    lines = (
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    click.echo("\n".join(line.rstrip() for line in lines))


def note(message: str) -> None:
    click.echo(harmless(message), err=True)


def report_failure(error: ReachError, *, as_json: bool) -> None:
    if as_json:
        print_json({"ok": False, "code": error.code, "error": error.message})
    separator = "\n" if "\n" in error.message else " "
    note(f"{error.code}:{separator}{error.message}")


def warn_of_lag(lagging: Sequence[str]) -> None:
    if lagging:
        note(f"Stored, but after 5 s not yet seen by {', '.join(lagging)}.")


def harmless(text: str) -> str:
    """Other people's text, without the characters that would command a terminal."""
    return "".join("?" if unicodedata.category(c) == "Cc" and c != "\n" else c for c in text)


def _cell(value: object) -> str:
    text = harmless(" ".join(str(value)[:1000].split()))
    is_prose = " " in text or not text.isascii()
    return (
        f"{text[: _MAX_CELL_LENGTH - 3]}..." if is_prose and len(text) > _MAX_CELL_LENGTH else text
    )


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
