"""Request ids: a mutation that is sent again gets its first answer, and does nothing more."""

import hashlib
from collections.abc import Callable
from typing import Any, Final, TypeVar

from google.protobuf.message import Message

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.v1.catalog_pb2 import Receipt
from agent_reach_registry.draft import Draft

M = TypeVar("M", bound=Message)

_KEPT_FOR_MS: Final = 3_600_000
_MOST_KEPT: Final = 2_000


def once(
    draft: Draft, request_id: str, request: Any, answer: type[M], edit: Callable[[Draft], M]
) -> M:
    name = hashlib.sha256(f"{draft.caller.name}/{request_id}".encode()).hexdigest()[:32]
    content = request.DESCRIPTOR.name.encode() + request.SerializeToString(deterministic=True)
    digest = hashlib.sha256(content).digest()
    if receipt := draft.get("receipt", name):
        if receipt.request_sha256 != digest:
            raise ReachError(Code.CONFLICT, "This request_id was used for another request.")
        return answer.FromString(receipt.response)
    response = edit(draft)
    # Even a request that changed nothing could, if it came again, undo a later change.
    if draft.entries or request.request_id:
        _forget_old(draft)
        stored = response.SerializeToString()
        receipt = Receipt(request_sha256=digest, response=stored, created_at_ms=draft.now_ms)
        draft.put("receipt", name, receipt)
    return response


def _forget_old(draft: Draft) -> None:
    ages = sorted(
        (draft.now_ms - r.created_at_ms, name) for name, r in draft.before.receipts.items()
    )
    for rank, (age_ms, name) in enumerate(ages, start=1):
        if age_ms > _KEPT_FOR_MS or rank >= _MOST_KEPT:
            draft.put("receipt", name, None)
