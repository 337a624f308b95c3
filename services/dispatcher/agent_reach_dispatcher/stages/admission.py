"""Whether a call may be made at all."""

import time
from typing import Final

from agent_reach.codes import Code
from agent_reach.ids import is_hex_id
from agent_reach.limits import MAX_HOPS, MAX_ID_LENGTH
from agent_reach.transport.outcomes import failure
from agent_reach.v1.result_pb2 import Result
from agent_reach_common.access import unauthenticated
from agent_reach_dispatcher.call import Call, Handler

_PROTOCOL_VERSION: Final = 1
_UNSUPPORTED_FIELDS: Final = ("context_ref", "priority", "callback", "on_behalf_of_json")
_MAX_SNAPSHOT_AGE_FOR_WRITES_S: Final = 24 * 3600


async def authenticate(call: Call, proceed: Handler) -> Result:
    access = call.mesh.replica.access
    caller = access.identify(call.token_digest)
    if caller is None:
        return failure(Code.UNAUTHENTICATED, unauthenticated().message)
    # A service never calls in its own name: the orchestrator speaks for a workflow's owner.
    call.caller = access.rights_of(call.envelope.source_agent) if caller.is_service else caller
    return await proceed(call)


async def check_envelope(call: Call, proceed: Handler) -> Result:
    envelope = call.envelope
    if fault := _envelope_fault(call):
        return failure(Code.BAD_REQUEST, fault)
    if envelope.expires_at_ms and envelope.expires_at_ms < time.time() * 1000:
        return failure(Code.EXPIRED, "The call expired before it began. Nothing was done.")
    if envelope.hop_count > MAX_HOPS:
        return failure(
            Code.HOP_LIMIT,
            f"The request has passed through more than {MAX_HOPS} agents, which suggests a loop. "
            "Answer with what is known instead of passing it on.",
        )
    return await proceed(call)


async def authorise(call: Call, proceed: Handler) -> Result:
    caller, target = call.caller, call.target
    # An old or pinned revision never lets in a caller whom the current one keeps out.
    if caller.may_call(target.rules) and caller.may_call(target.current_rules):
        return await proceed(call)
    return failure(
        Code.DENIED,
        f"{caller.name} may not call {target.name}. Do not try another way; "
        "its owner or an admin can grant the role.",
    )


async def guard_write(call: Call, proceed: Handler) -> Result:
    name = call.target.name
    if call.envelope.reads_only:
        return failure(Code.DENIED, f"{name} is a write, and this call may only read.")
    if call.mesh.replica.snapshot_age_s > _MAX_SNAPSHOT_AGE_FOR_WRITES_S:
        return failure(
            Code.UNAVAILABLE,
            f"{name} is a write, and the registry has been out of reach for over 24 hours, "
            "so the rules for it may be out of date. Try again once the registry is back.",
        )
    return await proceed(call)


def _envelope_fault(call: Call) -> str:
    envelope = call.envelope
    ids = (call.envelope_id, envelope.session_id, envelope.parent_id)
    if max(map(len, ids)) > MAX_ID_LENGTH or not "".join(ids).isprintable():
        return f"An envelope or session id has up to {MAX_ID_LENGTH} printable characters."
    if envelope.trace_id and not is_hex_id(call.trace_id):
        return "A trace id is 32 lower-case hex digits."
    if envelope.protocol_version > _PROTOCOL_VERSION:
        return f"This mesh speaks protocol version {_PROTOCOL_VERSION} only."
    for field in _UNSUPPORTED_FIELDS:
        if getattr(envelope, field):
            return f"{field.removesuffix('_json')} is not supported by this version."
    return ""
