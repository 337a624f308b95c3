"""From files to checked documents, with a file and a line for every fault."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from agent_reach import jsontext
from agent_reach.codes import Code
from agent_reach.descriptors import kind_and_name
from agent_reach.errors import Problem, ReachError
from agent_reach.manifests.builder import build
from agent_reach.manifests.checks import check
from agent_reach.manifests.reader import read_documents
from agent_reach.manifests.tree import LineError, Node
from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.document_pb2 import Document

_SUFFIXES: Final = (".yaml", ".yml", ".json")
_MAX_FAULTS_SHOWN: Final = 50
_MAX_FAULT_LENGTH: Final = 1000


class ManifestError(ReachError):
    """Each fault is one line that starts with its file and line."""

    def __init__(self, faults: Sequence[str]) -> None:
        shown = [fault[:_MAX_FAULT_LENGTH] for fault in faults[:_MAX_FAULTS_SHOWN]]
        if hidden := len(faults) - len(shown):
            shown.append(f"... and {hidden} more")
        super().__init__(Code.BAD_REQUEST, "\n".join(shown))


@dataclass(frozen=True, slots=True)
class Source:
    """A document, and where it was written."""

    document: Document
    file: str
    lines: Mapping[str, int]

    def place(self, path: str = "") -> str:
        while path and path not in self.lines:
            path = re.sub(r"\.?[^.]*$", "", path, count=1)
        return f"{self.file}:{self.lines.get(path) or next(iter(self.lines.values()))}"

    def describe(self, problem: Problem) -> str:
        subject = " ".join(kind_and_name(self.document))[:150].strip()
        return f"{self.place(problem.path)}: {subject}: {problem.message}"


def load(paths: Iterable[Path]) -> list[Source]:
    """Read files, the manifests in folders, and standard input for "-"."""
    sources: list[Source] = []
    faults: list[str] = []
    for path in _files(paths):
        try:
            content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        except OSError as error:
            faults.append(f"{path}: {error.strerror}")
        else:
            sources += _parse(content, str(path), faults)
    seen: dict[tuple[str | None, str], Source] = {}
    for source in sources:
        document = source.document
        faults += map(source.describe, check(document))
        first = seen.setdefault((document.WhichOneof("kind"), kind_and_name(document)[1]), source)
        if first is not source:
            faults.append(source.describe(Problem("", f"is also defined at {first.place()}")))
    if faults:
        raise ManifestError(faults)
    return sources


def capability_from(fields: Mapping[str, Any], origin: str) -> Capability:
    """A descriptor from a manifest's fields as Python data. `origin` names it in errors."""
    try:
        as_json = jsontext.from_text(jsontext.to_text(dict(fields)))
        document, _ = build(Node.of({"capability": as_json}, 0))
    except jsontext.JsonError as error:
        raise ManifestError([f"{origin}: the descriptor {error}"]) from None
    except LineError as error:
        raise ManifestError([f"{origin}: {error}"]) from None
    if problems := check(document):
        raise ManifestError([f"{origin}: {problem.message}" for problem in problems])
    return document.capability


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            visible = (each for each in path.iterdir() if not each.name.startswith("."))
            yield from sorted(each for each in visible if each.suffix.lower() in _SUFFIXES)
        else:
            yield path


def _parse(content: bytes, file: str, faults: list[str]) -> Iterator[Source]:
    try:
        for tree in read_documents(content):
            try:
                document, lines = build(tree)
                yield Source(document, file, lines)
            except LineError as error:
                faults.append(f"{file}:{error.line}: {error}")
    except LineError as error:
        faults.append(f"{file}:{error.line}: {error}")
