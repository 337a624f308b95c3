"""Where a model's export is kept, and what is in it."""

import hashlib
import re
from pathlib import Path
from typing import Final, Literal

import msgspec

from agent_reach.environment import cache_dir

Kind = Literal["encoder", "cross-encoder"]

GRAPH_FILE: Final = "model.onnx"
TOKENIZER_FILE: Final = "tokenizer.json"
PROMPTS_FILE: Final = "prompts.json"

_FORMAT: Final = 2  # raise it when the exporter's output changes


class Prompts(msgspec.Struct, frozen=True):
    """What the model expects in front of each kind of text."""

    query: str
    document: str


def export_dir(model: str, kind: Kind = "encoder") -> Path:
    """The folder exists only once the export in it is whole."""
    identity = [str(_FORMAT), model]
    if (folder := Path(model)).is_dir():
        # A model on disk can be trained again under the same name.
        files = sorted(path for path in folder.resolve().rglob("*") if path.is_file())
        identity += [f"{path} {path.stat().st_mtime_ns}" for path in files]
    digest = hashlib.sha256("\0".join(identity).encode()).hexdigest()[:12]
    label = re.sub(r"[^\w-]", "-", folder.name)[:64]
    return cache_dir() / f"{kind}s" / f"{label}-{digest}"
