"""Takes a request through the models. Long work is kept off the event loop."""

import asyncio
from typing import Final

from agent_reach_router.encoding.batching import Batcher
from agent_reach_router.encoding.cross_encoder import CrossEncoder
from agent_reach_router.ranking.analysis import Analyser, Query
from agent_reach_router.ranking.confidence import Weights
from agent_reach_router.ranking.ranker import CROSS_ENCODED, Evidence

# Up to this length, reading a request's words is quicker than handing them to a thread.
_SHORT_REQUEST: Final = 1000


class Reader:
    def __init__(self, analyser: Analyser, cross_encoder: CrossEncoder | None) -> None:
        self._analyser = analyser
        self._cross_encoder = cross_encoder
        main, english = analyser.encoders
        self._main = Batcher(main.queries)
        self._english = Batcher(english.queries) if english else None

    async def query(self, request: str, payload_fields: frozenset[str]) -> Query:
        if len(request) <= _SHORT_REQUEST:
            wording = self._analyser.wording(request, payload_fields)
        else:
            wording = await asyncio.to_thread(self._analyser.wording, request, payload_fields)
        return self._analyser.query(wording, await self._main.submit(wording.intent.wanted))

    async def with_english(self, query: Query) -> Query | None:
        """None if there is no English encoder, or the request is not for it."""
        if self._english is None or not query.wording.in_english:
            return None
        vector = await self._english.submit(query.wording.intent.wanted)
        return self._analyser.with_english(query, vector)

    async def second_look(self, evidence: Evidence, weights: Weights) -> Evidence:
        """With the cross-encoder's signal, if there is one and it has something to choose from."""
        model, request = self._cross_encoder, evidence.query.wording.intent.wanted
        if model is None or len(evidence.documents) < 2:
            return evidence
        leaders = evidence.ranked(weights)[:CROSS_ENCODED]
        texts = [each.document.profile.summary for each in leaders]

        def logits() -> list[float] | None:
            return (
                model.scores(request, texts)
                if all(map(model.can_read, [request, *texts]))
                else None
            )

        scores = await asyncio.to_thread(logits)
        return evidence.cross_encoded(leaders, scores) if scores else evidence
