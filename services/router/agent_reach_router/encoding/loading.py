"""Gets a model's encoder: from this process, from the cache, or by exporting it."""

import asyncio
import logging
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Final

from agent_reach_router.encoding.encoder import Encoder
from agent_reach_router.encoding.layout import export_dir

_EXPORTER: Final = "agent_reach_router.encoding.exporter"
_MAX_CAUSE_LENGTH: Final = 400

log = logging.getLogger(__name__)

_encoders: dict[Path, Encoder] = {}
_opening = threading.Lock()


class ModelError(Exception):
    """The model cannot be had. The message is the cause."""


def is_exported(model: str) -> bool:
    try:
        return export_dir(model).is_dir()
    except OSError:
        return False  # loading it will name the cause


async def load_encoder(model: str) -> Encoder:
    """A cached export needs no network. Cancelling this ends an export in progress."""
    try:
        folder = export_dir(model)
        if not folder.is_dir():
            log.info("Fetching the routing model %s, once. Calls by name work meanwhile.", model)
            await _export(model, folder)
    except OSError as error:
        raise ModelError(str(error)) from error
    return await asyncio.to_thread(_open, folder.resolve())


async def _export(model: str, folder: Path) -> None:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", _EXPORTER, model, str(folder)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is the router's to handle
    )
    assert child.stdin
    assert child.stdout
    try:
        output = await child.stdout.read()
        status = await child.wait()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        child.stdin.close()
        await child.wait()
    if status:
        cause = output.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelError(cause[:_MAX_CAUSE_LENGTH] or f"its export ended with status {status}")


def _open(folder: Path) -> Encoder:
    with _opening:
        if folder not in _encoders:
            try:
                _encoders[folder] = Encoder(folder)
            except Exception as error:  # neither library has an error type of its own
                shutil.rmtree(folder, ignore_errors=True)
                message = f"its export in {folder} was unreadable, and will be made again ({error})"
                raise ModelError(message) from error
        return _encoders[folder]
