"""Runs an exported cross-encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

import numpy as np
from tokenizers import Tokenizer

from agent_reach_router.encoding.layout import TOKENIZER_FILE
from agent_reach_router.encoding.runtime import open_graph

_MAX_UNKNOWN_SHARE: Final = 0.1


class CrossEncoder:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._session = open_graph(folder)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def can_read(self, text: str) -> bool:
        """An English model has no tokens for most of Chinese, and its scores would be noise."""
        tokens = self._tokenizer.encode(text).tokens
        unknown = tokens.count(getattr(self._tokenizer.model, "unk_token", ""))
        return bool(unknown <= _MAX_UNKNOWN_SHARE * len(tokens))

    def scores(self, request: str, texts: Sequence[str]) -> list[float]:
        """The logit of each text's being what the request asks for."""
        return [self._score(request, text) for text in texts]

    def _score(self, request: str, text: str) -> float:
        pair = self._tokenizer.encode(request, text)
        known = {
            "input_ids": pair.ids,
            "attention_mask": pair.attention_mask,
            "token_type_ids": pair.type_ids,
        }
        inputs = {name: np.array([known[name]], dtype=np.int64) for name in self._inputs}
        return float(self._session.run(None, inputs)[0].item())
