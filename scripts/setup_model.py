"""Fetch and export the default routing model, unless it is in the cache already."""

import asyncio
import sys

from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.encoding.loading import ModelError, is_exported, load_encoder

if __name__ == "__main__" and not is_exported(DEFAULT_MODEL):
    print(f"Fetching the routing model {DEFAULT_MODEL}, once.", flush=True)
    try:
        asyncio.run(load_encoder(DEFAULT_MODEL))
    except ModelError as error:
        sys.exit(f"The routing model cannot be fetched: {error}")
