"""Vectors that stand for a text's subject, from one encoder or two."""

import tomllib
from collections.abc import Sequence

import numpy as np

from agent_reach_router.encoding.encoder import Encoder, Vectors
from agent_reach_router.ranking.resources import data_text


class Subjects:
    """Takes out language and style, or any two short Chinese requests would seem alike."""

    def __init__(self, encoder: Encoder, languages: Sequence[str]) -> None:
        styles = tomllib.loads(data_text("reference.toml"))
        groups = [
            np.stack(encoder.documents(texts))
            for style, texts in styles.items()
            if style.startswith(tuple(languages))
        ]
        self.width: int = groups[0].shape[1]
        self._styles, _ = np.linalg.qr(np.column_stack([each.mean(axis=0) for each in groups]))
        self._reference = self.of(np.concatenate(groups))

    def of(self, vectors: Vectors) -> Vectors:
        moved = vectors - vectors @ self._styles @ self._styles.T
        unit: Vectors = moved / np.sqrt((moved * moved).sum(axis=-1, keepdims=True))
        return unit

    def chance_similarity(self, subject: Vectors) -> float:
        """How near it comes to texts on other subjects. The nearest may be on its own."""
        return float(np.sort(self._reference @ subject)[-6:-1].sum()) / 5
