import sys

import pytest

from tests.support.mesh import run_program
from tests.support.workflows import Desk, define, node

PROGRAMS = {
    "from many threads": """
        def call(n):
            return client.reach("look", {"value": n}).data
        with ReachClient() as client, ThreadPoolExecutor(16) as threads:
            assert list(threads.map(call, range(400))) == list(range(400))
    """,
    "inside a running loop": """
        async def main():
            with ReachClient() as client:
                assert client.wait_run(client.start_run("flow").id).output == {"a": 1}
        asyncio.run(main())
    """,
    "beside an async client": """
        async def main():
            async with AsyncReachClient() as other:
                for _ in range(100):
                    both = asyncio.to_thread(client.reach, "look"), other.reach("look")
                    assert all(result.ok for result in await asyncio.gather(*both))
        with ReachClient() as client:
            asyncio.run(main())
            assert client.reach("look").ok
    """,
    "never closed": """
        client = ReachClient()
        assert client.reach("look").ok
    """,
    "dropped after each call": """
        for _ in range(10):
            assert ReachClient().reach("look").ok
            gc.collect()
    """,
}
IMPORTS = """
import asyncio, gc
from concurrent.futures import ThreadPoolExecutor
from agent_reach import AsyncReachClient, ReachClient
if True:"""


@pytest.mark.parametrize("way", PROGRAMS)
async def test_the_sync_client_works_and_exits_in_silence(mesh, way):
    await mesh.serve(Desk().look)
    await define(mesh, node("a", value=1), name="flow")

    ended = await run_program(sys.executable, "-c", IMPORTS + PROGRAMS[way], env=mesh.environment)

    assert (ended.exit_code, ended.err) == (0, "")
