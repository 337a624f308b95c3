"""Sending a call, and saying truthfully what became of it."""

import asyncio
from time import monotonic

from agent_reach.codes import TRANSIENT, Code, Effect
from agent_reach.transport.outcomes import CODES, EFFECTS, failure
from agent_reach.v1.result_pb2 import CODE_ACCEPTED, CODE_OK, EFFECT_NONE, EFFECT_UNKNOWN, Result
from agent_reach.v1.trace_pb2 import CALL_STATE_CONNECTING
from agent_reach_dispatcher.call import Call, Handler


async def see_write_through(call: Call, proceed: Handler) -> Result:
    async def write() -> Result:
        return await proceed(call)

    task = call.mesh.writes.start(write())
    while True:
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            if task.done():
                raise


async def settle(call: Call, proceed: Handler) -> Result:
    """A backend reports what it may have executed. Say what that means for this capability."""
    result = await proceed(call)
    target = call.target
    if result.code == CODE_OK:
        result.cost = target.cost
    elif result.code != CODE_ACCEPTED:
        if target.read_only:
            result.retryable = CODES[result.code] in TRANSIENT
        elif EFFECTS[result.effect] is Effect.UNKNOWN:
            return _uncertain_write(call, result)
    if target.read_only:
        result.effect = EFFECT_NONE
    return result


async def attempt(call: Call) -> Result:
    target = call.target
    now = monotonic()
    call.deadline = min(call.deadline, now + target.timeout_s)
    if call.deadline <= now:
        return failure(Code.TIMEOUT, f"No time was left to call {target.name}.")
    call.enter(CALL_STATE_CONNECTING)
    return await target.backend.send(call)


def _uncertain_write(call: Call, result: Result) -> Result:
    if call.target.idempotent:
        result.effect = EFFECT_UNKNOWN
        result.retryable = CODES[result.code] in TRANSIENT
        result.error += " It may have happened, and is safe to send again."
        return result
    unknown = failure(
        Code.OUTCOME_UNKNOWN,
        f"{result.error} It may have happened, so do not try it again or another way. "
        f"Tell the user that someone must check ({call.envelope_id}).",
        Effect.UNKNOWN,
    )
    unknown.data = result.data
    return unknown
