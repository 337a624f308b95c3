"""A whole `route`, from the SDK to a router's process and back, on requests that are new to it."""

import asyncio
import json
import shutil
import statistics
import time

from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.engine import VECTORS_FILE
from benchmarks.routing_sets import vectors_file
from benchmarks.stage import resident_mib
from tests.support.cluster import Cluster
from tests.support.waiting import eventually

COPIES = 10
TURNS = 10
_APPLIED_AT_ONCE = 2000
_INDEXING_S = 1800


def documents(labelled, copy):
    """A copy's names split into the same words, so that it needs no new vectors."""
    return [
        {
            "capability": each.name + "_" * copy,
            "description": each.description,
            "input_schema": json.loads(each.input_schema_json),
            "read_only": True,
            "roles": ["support"],
        }
        for each in labelled.capabilities
    ]


async def started(stage, catalog):
    """The router's process and an ordinary agent's client, once the whole catalog is indexed."""
    cluster = await stage.enter_async_context(Cluster(stage.folder))
    await cluster.start("registry")
    mesh = await cluster.mesh()
    for start in range(0, len(catalog), _APPLIED_AT_ONCE):
        await mesh.apply(catalog[start : start + _APPLIED_AT_ONCE])
    token = await mesh.key("bot", roles=["support"])
    router = cluster.add("router")
    router.data_dir.mkdir()
    shutil.copy(vectors_file(), router.data_dir / VECTORS_FILE)
    router.launch()
    await eventually(router.is_ready, timeout_s=_INDEXING_S)
    client = await mesh.client(token)
    await client.route("warm up", timeout_s=_INDEXING_S)
    return router, client


def encoding_by_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(DEFAULT_MODEL, device="cpu")
    model.encode("warm up")

    async def encode(text):
        model.encode(text)

    return encode


async def medians_ms(calls, requests):
    """Each call gets each request once. They take turns, so that they share any noise."""
    samples = {name: [] for name in calls}
    for turn in range(TURNS):
        for name, call in calls.items():
            await asyncio.sleep(0.1)  # torch's threads spin for a while after their work
            for text in requests[turn::TURNS]:
                began = time.perf_counter()
                await call(text)
                samples[name].append((time.perf_counter() - began) * 1000)
    return {name: statistics.median(values) for name, values in samples.items()}


async def run(stage, labelled, report):
    size = len(labelled.capabilities)
    small, large = f"route, {size:,} capabilities", f"route, {COPIES * size:,} capabilities"
    report.section(f"Routing speed on {labelled.name}")
    print(
        "  Both routers reuse the capabilities' vectors from above; requests are encoded afresh.\n"
        f"  The larger catalog is {COPIES} copies, whose ties send requests through both encoders.",
        flush=True,
    )
    copies = [each for copy in range(COPIES) for each in documents(labelled, copy)]
    routers = {small: await started(stage, copies[:size]), large: await started(stage, copies)}
    calls = {name: client.route for name, (_, client) in routers.items()}
    calls["encode"] = encoding_by_sentence_transformers()
    median = await medians_ms(calls, [text for text, _ in labelled.requests])
    report.figure("sentence-transformers, encoding alone", median["encode"], "ms")
    for name, (router, _) in routers.items():
        report.figure(name, median[name], "ms")
        report.target(f"{name}: the router's memory", resident_mib(router), "MiB", at_most=700)
    report.target("route / encoding alone", median[small] / median["encode"], "x", at_most=0.5)
    report.target("ten times the capabilities", median[large] / median[small], "x", at_most=3)
