"""Runs an exported sentence-transformers model."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Final, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from agent_reach_router.encoding.layout import PROMPTS_FILE, TOKENIZER_FILE, Prompts
from agent_reach_router.encoding.runtime import open_graph
from agent_reach_router.encoding.unigram import Unigram

Vectors = NDArray[np.float32]

# Padding included. Larger batches are no faster, and keep their first caller waiting.
_BATCH_TOKENS: Final = 256
_INDEXING_THREADS: Final = 2


class Encoder:
    """Gives unit vectors. Any number of threads may use it at once."""

    def __init__(self, folder: Path) -> None:
        self.identity = folder.name
        self._prompts = msgspec.json.decode((folder / PROMPTS_FILE).read_bytes(), type=Prompts)
        self._ids = _tokeniser(folder / TOKENIZER_FILE)
        self._session = open_graph(folder)

    def queries(self, texts: Sequence[str]) -> list[Vectors]:
        """Texts of like length share a run."""
        rows = [self._ids((self._prompts.query + text).strip()) for text in texts]
        vectors: dict[int, Vectors] = {}
        for batch in _batches([len(row) for row in rows]):
            vectors.update(zip(batch, self._run([rows[place] for place in batch]), strict=True))
        return [vectors[place] for place in range(len(rows))]

    def documents(self, texts: Sequence[str]) -> list[Vectors]:
        # One at a time: int8 scales are chosen for a whole batch, so a stored vector would depend
        # a little on its neighbours, and replicas would differ for good.
        batches = [[self._ids((self._prompts.document + text).strip())] for text in texts]
        with ThreadPoolExecutor(_INDEXING_THREADS) as threads:
            return [vector for [vector] in threads.map(self._run, batches)]

    def _run(self, rows: Sequence[list[int]]) -> Vectors:
        width = max(map(len, rows))
        # Masked places repeat the last token, which keeps them within the real ones' int8 range.
        ids = np.array([row + row[-1:] * (width - len(row)) for row in rows], dtype=np.int64)
        mask = np.array([[1] * len(row) + [0] * (width - len(row)) for row in rows], dtype=np.int64)
        vectors: Vectors = self._session.run(None, {"input_ids": ids, "attention_mask": mask})[0]
        return vectors


class Encoders(NamedTuple):
    main: Encoder
    english: Encoder | None = None  # a second opinion where request and text are both English


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and lengths[place] * (len(batch) + 1) > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def _tokeniser(path: Path) -> Callable[[str], list[int]]:
    definition = msgspec.json.decode(path.read_bytes())
    if Unigram.suits(definition):
        return Unigram(definition).ids
    tokenizer = Tokenizer.from_file(str(path))
    return lambda text: tokenizer.encode(text).ids
