"""Gets a model's encoder: from this process, from the cache, or by exporting it."""

import asyncio
import logging
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, TypeVar

from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.encoding import progress
from agent_reach_router.encoding.cross_encoder import CrossEncoder
from agent_reach_router.encoding.encoder import Encoder, Encoders
from agent_reach_router.encoding.layout import Kind, export_dir

DEFAULT_ENGLISH_MODEL: Final = "sentence-transformers/all-MiniLM-L6-v2"

_EXPORTER: Final = "agent_reach_router.encoding.exporter"

Opened = TypeVar("Opened")

log = logging.getLogger(__name__)

_opened: dict[Path, Any] = {}
_opening = threading.Lock()


class ModelError(Exception):
    """The model cannot be had. The message is the cause."""


def models_of(setting: str) -> list[str]:
    """`MAIN` or `MAIN,ENGLISH`. The default model comes with the default English one."""
    if setting == DEFAULT_MODEL:
        return [DEFAULT_MODEL, DEFAULT_ENGLISH_MODEL]
    main, _, english = setting.partition(",")
    return [main, english] if english else [main]


def is_exported(setting: str, kind: Kind = "encoder") -> bool:
    try:
        return all(export_dir(model, kind).is_dir() for model in models_of(setting))
    except OSError:
        return False  # loading it will name the cause


async def load_encoder(setting: str) -> Encoders:
    """A cached export needs no network. Cancelling this ends an export in progress."""
    return Encoders(*[await _load(model, "encoder", Encoder) for model in models_of(setting)])


async def load_usable_encoders(setting: str) -> Encoders:
    """The English encoder is a second opinion, so routing does not depend on having it."""
    main, *english = models_of(setting)
    encoder = await _load(main, "encoder", Encoder)
    try:
        return Encoders(encoder, *[await _load(model, "encoder", Encoder) for model in english])
    except ModelError as error:
        log.warning("Routing goes on with one encoder until the next start, since %s", error)
        return Encoders(encoder)


async def load_cross_encoder(model: str) -> CrossEncoder:
    return await _load(model, "cross-encoder", CrossEncoder)


async def _load(model: str, kind: Kind, opener: Callable[[Path], Opened]) -> Opened:
    try:
        folder = export_dir(model, kind)
        if not folder.is_dir():
            log.info("Fetching the routing model %s, once. Calls by name work meanwhile.", model)
            await _export(model, kind, folder)
        return await asyncio.to_thread(_open, folder.resolve(), opener)
    except (OSError, ModelError) as error:
        raise ModelError(f"{model} could not be loaded: {error}") from error


async def _export(model: str, kind: Kind, folder: Path) -> None:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", _EXPORTER, kind, model, str(folder)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is the router's to handle
    )
    assert child.stdin
    assert child.stdout
    cause = ""
    try:
        async for output in child.stdout:
            line = output.decode(errors="replace").strip()
            if line.startswith(progress.PREFIX):
                log.info("The routing model %s: %s.", model, line.removeprefix(progress.PREFIX))
            else:
                cause = line or cause
        status = await child.wait()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        child.stdin.close()
        await child.wait()
    if status:
        raise ModelError(cause or f"its export ended with status {status}")


def _open(folder: Path, opener: Callable[[Path], Opened]) -> Opened:
    with _opening:
        if folder not in _opened:
            try:
                _opened[folder] = opener(folder)
            except Exception as error:  # neither library has an error type of its own
                shutil.rmtree(folder, ignore_errors=True)
                message = f"its export in {folder} was unreadable, and will be made again ({error})"
                raise ModelError(message) from error
        opened: Opened = _opened[folder]
        return opened
