"""Reads YAML, and so JSON, into trees, within the limits and without guessing at types."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Final

import yaml

from agent_reach.limits import MAX_DOCUMENT_BYTES, MAX_NESTING, MIB
from agent_reach.manifests.tree import LineError, Node

TOO_LARGE: Final = f"is larger than the limit of {MAX_DOCUMENT_BYTES // MIB} MiB"

_STANDARD_TAG: Final = "tag:yaml.org,2002:"
_TYPE_TAGS: Final = {_STANDARD_TAG + name for name in ("int", "float", "bool", "null")}
_KNOWN_TAGS: Final = {None, *_TYPE_TAGS, *(_STANDARD_TAG + name for name in ("str", "map", "seq"))}
_STARTS_AS_JSON: Final = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')
_ESCAPE: Final = re.compile(rb"\\\\|(\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)")


def read_documents(content: bytes) -> Iterator[Node]:
    """Each document that is not blank. A list at the top holds one document an item."""
    if _STARTS_AS_JSON.match(content):
        # JSON writes an emoji as two escapes, which YAML has no reading for.
        content = _ESCAPE.sub(_join_surrogates, content)
    try:
        yield from _Reader(yaml.parse(content, yaml.CSafeLoader)).documents()
    except yaml.MarkedYAMLError as error:
        mark, opened = error.problem_mark, error.context_mark
        where = f" ({error.context}, from line {opened.line + 1})" if opened else ""
        line = mark.line + 1 if mark else 1
        has_tab = b"\t" in b"".join(content.splitlines()[line - 1 : line])
        hint = ". Indent with spaces, not tabs" if has_tab else ""
        raise LineError(line, f"not valid YAML: {error.problem}{where}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise LineError(line, f"not UTF-8 text ({error.reason}). Save it as UTF-8") from None


def _join_surrogates(match: re.Match[bytes]) -> bytes:
    try:
        return json.loads(b'"%s"' % match[1]).encode() if match[1] else match[0]
    except ValueError:
        return match[0]  # the parser reports it, with its line


class _Reader:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        # An alias counts at its full size and depth, so a small file cannot unfold without end.
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._size = 0
        self._deepest = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
            elif isinstance(event, yaml.NodeEvent) and not isinstance(
                event, yaml.SequenceStartEvent
            ):
                self._size = 0
                if not (document := self._node(event, 1)).is_null:
                    yield document

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                hint = "quote text that starts with *"
                raise LineError(line, f"*{event.anchor} refers to no anchor above it; {hint}")
            node, size, height = self._anchors[event.anchor]
            self._grow(line, size, depth + height)
            return replace(node)
        if event.tag not in _KNOWN_TAGS:
            raise LineError(line, f"{event.tag} reads as a YAML tag; quote text that starts with !")
        size_before, deepest_before, self._deepest = self._size, self._deepest, 0
        if isinstance(event, yaml.ScalarEvent):
            self._grow(line, len(event.value) + 2, depth - 1)
            plain = event.tag in _TYPE_TAGS if event.tag else event.implicit[0]
            node = Node(event.value, line, plain)
        else:
            self._grow(line, 2, depth)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(list(self._children(depth)) if is_list else self._mapping(depth), line)
        if event.anchor:
            self._anchors[event.anchor] = (node, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _mapping(self, depth: int) -> dict[str, Node]:
        fields: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        children = self._children(depth)
        for key, value in zip(children, children, strict=True):
            if not isinstance(key.value, str):
                raise LineError(key.line, "a key must be text; quote text that starts with {")
            if key.plain and key.value == "<<":
                for source in value.value if isinstance(value.value, list) else [value]:
                    merged = source.fields("what << merges") | merged
            elif earlier := fields.get(key.value):
                hint = " (a line of --- goes between documents)" if depth == 1 else ""
                message = f"{key.value!r} is given twice, here and on line {earlier.line}{hint}"
                raise LineError(key.line, message)
            else:
                value.line = key.line
                fields[key.value] = value
        return merged | fields

    def _grow(self, line: int, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if self._size > MAX_DOCUMENT_BYTES:
            raise LineError(line, f"the document {TOO_LARGE}")
        if depth > MAX_NESTING:
            raise LineError(line, f"the document is nested deeper than the limit of {MAX_NESTING}")
