"""Work that a service does again and again in the background."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Final

from agent_reach.errors import ReachError

HOURLY: Final = 3600

log = logging.getLogger(__name__)


async def repeat(name: str, chore: Callable[[], Awaitable[object]], interval_s: float) -> None:
    """Do it now and after each interval. A run of failures is logged once."""
    failing = False
    while True:
        try:
            await chore()
            failing = False
        except Exception as error:
            if not failing:
                is_expected = isinstance(error, ReachError)
                log.warning("%s failed; trying on. %s", name, error, exc_info=not is_expected)
            failing = True
        await asyncio.sleep(interval_s)
