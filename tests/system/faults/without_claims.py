"""`agent-reach` with the claim taken out of the dispatcher, to show that the checker notices."""

import runpy

from agent_reach_dispatcher import pipeline
from agent_reach_dispatcher.stages import claiming

if __name__ == "__main__":
    pipeline.TARGET_STAGES = tuple(
        entry for entry in pipeline.TARGET_STAGES if entry[0] is not claiming.claim
    )
    runpy.run_module("agent_reach", run_name="__main__")
