"""The router's accuracy beside plain cosine and BM25, and its speed beside sentence-transformers.

The public sets are read from the folder in AGENT_REACH_ROUTING_SETS, or from ../shared/routing.
"""

import os
from pathlib import Path

from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.encoding.loading import load_encoder
from benchmarks import routing_accuracy, routing_speed
from benchmarks.routing_sets import public_sets

VARIABLE = "AGENT_REACH_ROUTING_SETS"
BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "routing"


async def run(stage, report):
    folder = Path(os.environ.get(VARIABLE, BESIDE_CHECKOUT))
    sets = public_sets(folder)
    contenders = routing_accuracy.Contenders(await load_encoder(DEFAULT_MODEL))
    routing_accuracy.on_business_catalog(contenders, report)
    if not sets:
        report.section(f"No routing sets in {folder} (set {VARIABLE}): skipping those, and speed")
        return
    routing_accuracy.on_public_sets(contenders, sets, report)
    await routing_speed.run(stage, max(sets, key=lambda each: len(each.capabilities)), report)
