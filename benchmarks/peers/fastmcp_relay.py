"""FastMCP at its fastest: stateless, JSON replies, uvloop and httptools, and no logging."""

import sys

import aiohttp
import uvicorn
import uvloop
from fastmcp import FastMCP

from agent_reach_common.memory import tune_collector


async def serve(port, backend_url):
    mcp = FastMCP("relay")
    async with aiohttp.ClientSession() as http:

        @mcp.tool
        async def order_query(order_id: str) -> dict:
            async with http.get(f"{backend_url}/{order_id}") as reply:
                return await reply.json()

        app = mcp.http_app(stateless_http=True, json_response=True)
        config = uvicorn.Config(
            app, port=port, http="httptools", log_level="error", access_log=False
        )
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    tune_collector()
    uvloop.run(serve(int(sys.argv[1]), sys.argv[2]))
