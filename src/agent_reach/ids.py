"""Envelope and trace ids."""

import os
import re
from typing import Final

# Ids are made in runs that share their first half, so one row of the trace index covers a run.
RUN_PREFIX_LENGTH: Final = 16
_RUN_LENGTH: Final = 256

is_hex_id: Final = re.compile(r"[0-9a-f]{32}").fullmatch

_unused: Final[list[str]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unused.clear)


def new_id() -> str:
    """32 random hex digits. Safe across threads and forks."""
    while True:
        try:
            return _unused.pop()
        except IndexError:
            prefix, *suffixes = os.urandom(8 * (_RUN_LENGTH + 1)).hex(" ", 8).split()
            _unused.extend([prefix + suffix for suffix in suffixes])
