"""The word lists and weights that ship in `data/`, and what a user adds to the lists."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Final, Self

import msgspec

from agent_reach.codes import Code
from agent_reach.errors import ReachError

PATTERN_LISTS: Final = ("questions", "question_endings", "polite_orders", "wishes")

_FILES: Final = ("actions.toml", "stop_words.txt", "synonyms.txt")


def data_text(name: str) -> str:
    return (files("agent_reach_router") / "data" / name).read_text(encoding="utf-8")


@dataclass(frozen=True)
class WordLists:
    actions: dict[str, list[str]]
    stop_words: list[str]
    synonyms: list[list[str]]

    def __hash__(self) -> int:
        return hash(repr(self))

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """The shipped lists, and after them those in the folder."""
        lists = cls(tomllib.loads(data_text("actions.toml")), [], [])
        for name in _FILES[1:]:
            lists._add(name, data_text(name))
        path = folder
        try:
            for path in sorted(folder.iterdir()) if folder else ():
                if path.suffix in {".toml", ".txt"}:
                    lists._add(path.name, path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError, re.error, msgspec.ValidationError) as error:
            message = f"The word list {path} cannot be used: {error}."
            raise ReachError(Code.BAD_REQUEST, message) from error
        return lists

    def _add(self, name: str, text: str) -> None:
        lines = [line.partition("#")[0].split() for line in text.splitlines()]
        if name == "stop_words.txt":
            self.stop_words.extend(word for line in lines for word in line)
        elif name == "synonyms.txt":
            self.synonyms.extend(line for line in lines if line)
        elif name == "actions.toml":
            self._add_actions(msgspec.convert(tomllib.loads(text), dict[str, list[str]]))
        else:
            raise ValueError(f"the lists are {', '.join(_FILES)}")

    def _add_actions(self, added: dict[str, list[str]]) -> None:
        for key, entries in added.items():
            if key not in self.actions:
                raise ValueError(f"`{key}` is none of {', '.join(self.actions)}")
            if not all(entry.strip() for entry in entries):
                raise ValueError(f"`{key}` has a blank entry")
            self.actions[key] += entries
            if key in PATTERN_LISTS:
                re.compile("|".join(self.actions[key]))
