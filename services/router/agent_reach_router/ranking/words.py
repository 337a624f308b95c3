"""Splits English and Chinese text into the words that are matched."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Final

import rjieba

from agent_reach_router.ranking.resources import WordLists
from agent_reach_router.ranking.terms import Field

HAN: Final = "\u3400-\u9fff"

_HAN_CHARACTER: Final = re.compile(f"[{HAN}]")
_NOT_LATIN: Final = re.compile(r"[^\W\d_\x00-\u024f]")
_RUNS: Final = re.compile(rf"([{HAN}]+)|([^\W\d_{HAN}]+|\d+)")
_CAMEL_HUMP: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ENDING: Final = re.compile(r"(?<=[a-z]{3})(ations?|ions?|ates?|ated|ating|ing|ed|es|e|(?<!s)s)$")
_FOREIGN_SHARE: Final = 0.05


def spaced(name: str) -> str:
    """`order.getStatus_v2` becomes `order get Status v2`."""
    return " ".join(re.split(r"[\W_]+", _CAMEL_HUMP.sub(" ", name))).strip()


def is_english(text: str) -> bool:
    """Judged by its script alone. A foreign name in a long text does not count."""
    return text.isascii() or len(_NOT_LATIN.findall(text)) <= _FOREIGN_SHARE * len(text)


def characters_of(words: Iterable[str]) -> list[str]:
    """Chinese words that share a character often share a meaning."""
    return _HAN_CHARACTER.findall("".join(words))


def longest_first(phrases: Iterable[str]) -> str:
    """A regular expression for any of them."""
    return "|".join(map(re.escape, sorted(set(phrases), key=lambda each: (-len(each), each))))


class Vocabulary:
    def __init__(self, lists: WordLists) -> None:
        self._stop_words = frozenset(word.casefold() for word in lists.stop_words)
        verbs = {verb for kind in ("create", "update", "delete") for verb in lists.actions[kind]}
        special = dict.fromkeys(verbs, Field.VERB_CONCEPTS)
        special |= dict.fromkeys(lists.actions["qualifiers"], Field.QUALIFIERS)
        self.field_of_line = [special.get(line[0], Field.CONCEPTS) for line in lists.synonyms]
        self._lines_of: dict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(lists.synonyms):
            for phrase in line:
                stems = [chinese or _stem(other) for chinese, other in _runs(phrase)]
                self._lines_of[" ".join(stems)].append(number)
        self._chinese = re.compile(longest_first(filter(_HAN_CHARACTER.match, self._lines_of)))
        self._longest_phrase = max(phrase.count(" ") for phrase in self._lines_of) + 1

    def words(self, text: str) -> list[str]:
        words: list[str] = []
        for chinese, other in _runs(text):
            words += rjieba.cut_for_search(chinese) if chinese else [other]
        return [_stem(word) for word in words if word not in self._stop_words]

    def concepts(self, text: str) -> list[int]:
        """The lines of the thesaurus that its words are on."""
        runs = _runs(text)
        stems = [chinese or _stem(other) for chinese, other in runs]
        phrases = [found for chinese, _ in runs for found in self._chinese.findall(chinese)]
        phrases += [_stem(other) for _, other in runs if other and other not in self._stop_words]
        longer = stems
        for size in range(1, self._longest_phrase):
            longer = [f"{start} {end}" for start, end in zip(longer, stems[size:], strict=False)]
            phrases += longer
        return [line for phrase in phrases for line in self._lines_of.get(phrase, ())]


def _runs(text: str) -> list[tuple[str, str]]:
    return _RUNS.findall(_CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", text)).casefold())


def _stem(word: str) -> str:
    return _short_stem(word) if len(word) < 32 else word


@functools.lru_cache(20_000)
def _short_stem(word: str) -> str:
    """Only enough for `deliveries` to meet `delivery`, and `shipped` to meet `ship`."""
    stem = _ENDING.sub("", word)
    if len(stem) > 3 and stem.isalpha() and stem[-1] == stem[-2]:
        return stem[:-1]
    return stem[:-1] + "i" if stem.endswith("y") else stem
