"""Tokenises for Unigram models in an eighth of the memory that `tokenizers` takes for them.

Its trie of a multilingual vocabulary is about 300 MiB. Normalising and splitting are left to it.
"""

import functools
import math
from array import array
from typing import Any, Final

import msgspec
from tokenizers import Tokenizer

_UNKNOWN_PENALTY: Final = 10  # SentencePiece's
_CACHED_WORDS: Final = 20_000
_LONGEST_CACHED_WORD: Final = 32


class Unigram:
    def __init__(self, definition: dict[str, Any]) -> None:
        """`definition` is the content of a tokenizer.json."""
        vocabulary = definition["model"]["vocab"]
        self._ids = {piece: number for number, (piece, _) in enumerate(vocabulary)}
        self._scores = array("d", (score for _, score in vocabulary))
        self._longest = max(map(len, self._ids))
        self._unknown: int = definition["model"]["unk_id"]
        self._unknown_score = min(self._scores) - _UNKNOWN_PENALTY
        self._cached_pieces = functools.lru_cache(_CACHED_WORDS)(self._pieces)

        # With a vocabulary of one word, it shows which special tokens go round a text.
        marker = len(vocabulary)
        model = {"type": "WordLevel", "vocab": {"x": marker}, "unk_token": "x"}
        outline = definition | {"model": model, "added_tokens": []}
        self._outline = Tokenizer.from_str(msgspec.json.encode(outline).decode())
        framed: list[int] = self._outline.encode("x").ids
        self._opening = framed[: framed.index(marker)]
        self._closing = [each for each in framed[len(self._opening) :] if each != marker]
        self._room = definition["truncation"]["max_length"] - len(self._opening + self._closing)

    @staticmethod
    def suits(definition: dict[str, Any]) -> bool:
        model = definition["model"]
        is_plain = model.get("unk_id") is not None and not model.get("byte_fallback")
        has_own_words = any(not token["special"] for token in definition["added_tokens"])
        has_steps = bool(definition["normalizer"] and definition["pre_tokenizer"])
        return model["type"] == "Unigram" and is_plain and has_steps and not has_own_words

    def ids(self, text: str) -> list[int]:
        normal = self._outline.normalizer.normalize_str(text[: self._room * self._longest])
        ids: list[int] = []
        for word, _ in self._outline.pre_tokenizer.pre_tokenize_str(normal):
            is_short = len(word) <= _LONGEST_CACHED_WORD
            ids += self._cached_pieces(word) if is_short else self._pieces(word)
            if len(ids) >= self._room:
                break
        return self._opening + ids[: self._room] + self._closing

    def _pieces(self, word: str) -> list[int]:
        """The likeliest way to cut it, by Viterbi's algorithm."""
        best = [0.0] + [-math.inf] * len(word)
        last_piece = [(0, 0)] * len(best)  # its start and id, by where it ends
        for start in range(len(word)):
            for end in range(start + 1, min(start + self._longest, len(word)) + 1):
                if (piece := self._ids.get(word[start:end])) is not None:
                    score = best[start] + self._scores[piece]
                elif end == start + 1:
                    piece, score = self._unknown, best[start] + self._unknown_score
                else:
                    continue
                if score > best[end]:
                    best[end], last_piece[end] = score, (start, piece)
        pieces: list[int] = []
        end = len(word)
        while end:
            end, piece = last_piece[end]
            if piece != self._unknown or pieces[-1:] != [piece]:  # a run of unknowns is one
                pieces.append(piece)
        return pieces[::-1]
