"""Runs an exported model."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from agent_reach_router.encoding.layout import GRAPH_FILE, PROMPTS_FILE, TOKENIZER_FILE, Prompts

Vectors = NDArray[np.float32]


class Encoder:
    """Gives unit vectors. Any number of threads may use it at once."""

    def __init__(self, folder: Path) -> None:
        self._prompts = msgspec.json.decode((folder / PROMPTS_FILE).read_bytes(), type=Prompts)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        options = onnxruntime.SessionOptions()
        # Each text runs on its caller's thread, so a query never queues behind indexing.
        options.intra_op_num_threads = 1
        if not _has_vnni():
            # Slower, but without it int8 sums overflow on such x86 processors.
            options.add_session_config_entry("session.x64quantprecision", "1")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(folder / GRAPH_FILE), options, providers=["CPUExecutionProvider"]
        )

    def query(self, text: str) -> Vectors:
        return self._encode(self._prompts.query + text)

    def documents(self, texts: Sequence[str]) -> Vectors:
        # One at a time: int8 scales are chosen for a whole batch, so a batch would make a vector
        # depend on its neighbours, and replicas would disagree.
        return np.stack([self._encode(self._prompts.document + text) for text in texts])

    def _encode(self, text: str) -> Vectors:
        # Unlike `encode`, this releases the GIL.
        [encoding] = self._tokenizer.encode_batch_fast([text.strip()])
        ids = np.array([encoding.ids], dtype=np.int64)
        [vectors] = self._session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        vector: Vectors = vectors[0]
        return vector


def _has_vnni() -> bool:
    try:
        return b"_vnni" in Path("/proc/cpuinfo").read_bytes()
    except OSError:
        return False
