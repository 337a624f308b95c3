"""An SDK agent that gives back what it gets."""

import sys

from agent_reach import CapabilityProvider, ReachAgent

FIELDS = {"read_only": True, "roles": ["support"], "concurrency": 100}


@CapabilityProvider(name="echo", **FIELDS)
class Echo:
    async def execute(self, context):
        return context.payload


@CapabilityProvider(name="echo.threaded", **FIELDS)
class ThreadedEcho:
    def execute(self, context):
        return context.payload


if __name__ == "__main__":
    port, url, token = sys.argv[1:]
    ReachAgent("echo", [Echo(), ThreadedEcho()], url, token).serve(int(port))
