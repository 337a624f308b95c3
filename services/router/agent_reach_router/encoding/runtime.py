"""Opens an exported graph."""

from pathlib import Path
from typing import Any

import onnxruntime

from agent_reach_router.encoding.layout import GRAPH_FILE


def open_graph(folder: Path) -> Any:
    options = onnxruntime.SessionOptions()
    # A second thread saves little on a short text, and doubles its time when the cores are busy.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # texts differ in length, so a plan is never used again
    if not _has_vnni():
        # Slower, but without it int8 sums overflow on such x86 processors.
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        str(folder / GRAPH_FILE), options, providers=["CPUExecutionProvider"]
    )


def _has_vnni() -> bool:
    try:
        return b"_vnni" in Path("/proc/cpuinfo").read_bytes()
    except OSError:
        return False
