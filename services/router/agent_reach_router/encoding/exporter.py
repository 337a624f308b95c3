"""The child process that fetches and exports a model: `python -m ...exporter KIND MODEL FOLDER`.

It prints its progress. On failure it exits with 1, and the last line on stdout is the cause.
"""

import logging
import os
import shutil
import sys
import threading
import warnings
from pathlib import Path
from typing import Final

import filelock

_MAX_CAUSE_LENGTH: Final = 400


def export(kind: str, model: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if folder.exists():  # another router made it while this one waited
            return
        from agent_reach_router.encoding import conversion  # takes seconds: it loads torch

        convert = conversion.encoder if kind == "encoder" else conversion.cross_encoder

        staging = folder.with_suffix(".partial")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            convert(model, staging)
            staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _exit_with_parent() -> None:
    """The router holds stdin open, so it closes even when the router is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> int:
    kind, model, folder = sys.argv[1:]
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if not sys.stderr.isatty():  # a bar would break up the log
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    try:
        export(kind, model, Path(folder))
    except Exception as error:
        print(" ".join(str(error).split())[:_MAX_CAUSE_LENGTH] or type(error).__name__)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
