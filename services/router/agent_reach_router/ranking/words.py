"""Splits English and Chinese text into the words that are matched."""

import re
import unicodedata
from typing import Final

import rjieba

from agent_reach_router.ranking.resources import data_lines

_HAN: Final = "\u3400-\u9fff"
_RUNS: Final = re.compile(rf"([{_HAN}]+)|([^\W\d_{_HAN}]+|\d+)")
_CAMEL_HUMP: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ENDING: Final = re.compile(r"(?<=[a-z]{3})(ations?|ions?|ates?|ated|ating|ing|ed|es|e|(?<!s)s)$")
_STOP_WORDS: Final = frozenset(" ".join(data_lines("stop_words.txt")).split())


def spaced(name: str) -> str:
    """`order.getStatus_v2` becomes `order get Status v2`."""
    return " ".join(re.split(r"[\W_]+", _CAMEL_HUMP.sub(" ", name))).strip()


def words_of(text: str) -> list[str]:
    plain = _CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", text)).casefold()
    words: list[str] = []
    for chinese, other in _RUNS.findall(plain):
        words += rjieba.cut_for_search(chinese) if chinese else [other]
    return [_stem(word) for word in words if word not in _STOP_WORDS]


def _stem(word: str) -> str:
    """Only enough for `deliveries` to meet `delivery`, and `shipped` to meet `ship`."""
    stem = _ENDING.sub("", word)
    if len(stem) > 3 and stem.isalpha() and stem[-1] == stem[-2]:
        return stem[:-1]
    return stem[:-1] + "i" if stem.endswith("y") else stem
