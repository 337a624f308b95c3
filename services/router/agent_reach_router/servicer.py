"""The router's RPCs."""

import asyncio
from typing import Final

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.limits import KIB, MAX_ROUTING_TEXT_BYTES
from agent_reach.v1.router_pb2 import Candidate, RouteRequest, RouteResponse
from agent_reach.v1.router_pb2_grpc import RouterServiceServicer
from agent_reach_common.access import Caller
from agent_reach_common.replica import Replica
from agent_reach_common.rpc import authenticated
from agent_reach_router.catalog import Catalog
from agent_reach_router.engine import Engine
from agent_reach_router.ranking.confidence import Weights
from agent_reach_router.ranking.decision import Ranked, decide
from agent_reach_router.ranking.ranker import rank

DEFAULT_TOP_K: Final = 5
MAX_TOP_K: Final = 100


class Servicer(RouterServiceServicer):
    def __init__(self, replica: Replica, catalog: Catalog, engine: Engine) -> None:
        self._replica = replica
        self._catalog = catalog
        self._engine = engine
        self._weights = Weights.shipped()

    async def authenticate(self, token: str) -> Caller:
        return self._replica.authenticate(token)

    @authenticated
    async def Route(self, request: RouteRequest, caller: Caller) -> RouteResponse:
        _check_text(request.text)
        top_k = min(request.top_k or DEFAULT_TOP_K, MAX_TOP_K)
        indexer = await self._engine.indexer()
        query = await asyncio.to_thread(indexer.analyser.query, request.text)

        # Nothing below awaits, so the answer follows the rights and the catalog of this moment.
        agent = request.source_agent if caller.is_service else caller.name
        rights = self._replica.access.rights_of(agent)
        allowed = self._catalog.allowed(indexer.index, rights, frozenset(request.tags))
        shortlist = indexer.index.search(query, allowed, at_least=top_k)
        ranked = rank(query, shortlist, self._weights, self._catalog.is_read)
        return RouteResponse(
            decision=decide(ranked, only_looks=query.only_looks),
            candidates=map(self._candidate, ranked[:top_k]),
        )

    def _candidate(self, ranked: Ranked) -> Candidate:
        return Candidate(
            name=ranked.name,
            confidence=ranked.confidence,
            description=self._catalog.listings[ranked.name].capability.description,
            read_only=ranked.read_only,
        )


def _check_text(text: str) -> None:
    if len(text.encode()) > MAX_ROUTING_TEXT_BYTES:
        limit = f"{MAX_ROUTING_TEXT_BYTES // KIB} KiB"
        message = f"The request is longer than the limit of {limit}. Say what is wanted in brief."
        raise ReachError(Code.BAD_REQUEST, message)
    if not text.strip():
        raise ReachError(Code.BAD_REQUEST, "The request is blank. Say what is wanted.")
