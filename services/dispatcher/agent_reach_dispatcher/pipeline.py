"""A call's way through the dispatcher, the same for every protocol and every backend."""

from collections.abc import Callable
from functools import cache
from typing import Final

from agent_reach_dispatcher.call import Handler, Stage
from agent_reach_dispatcher.stages import (
    admission,
    claiming,
    delivery,
    fallback,
    protection,
    recording,
    remembering,
    resolution,
    validation,
)
from agent_reach_dispatcher.targets import Target

CALL_STAGES: Final[tuple[Stage, ...]] = (
    recording.record,  # outermost, so that refusals are counted too
    admission.authenticate,
    admission.check_envelope,
    protection.shed_load,  # before anything that holds memory or asks the database
    remembering.keep_record,  # whatever is refused below, a known id gets its first result
    admission.check_expiry_and_hops,
    protection.limit_caller,
    resolution.resolve,
    fallback.fall_back,  # around each target's own chain
)

# Each stage, and the targets whose chains have it.
TARGET_STAGES: Final[tuple[tuple[Stage, Callable[[Target], object]], ...]] = (
    (admission.authorise, lambda target: True),  # first: a refusal must not reveal the schema
    (admission.refuse_disabled, lambda target: target.current.disabled),
    (admission.guard_write, lambda target: not target.read_only),
    (validation.validate_input, lambda target: True),  # a broken call uses up no limit
    (protection.limit_rate, lambda target: target.current.rate),
    (protection.break_circuit, lambda target: True),  # an open breaker makes nobody queue
    (protection.hold_at_bulkhead, lambda target: True),
    (claiming.claim, lambda target: not target.read_only),  # last: what is refused needs no commit
)


@cache
def _chain(stages: tuple[Stage, ...], last: Handler) -> Handler:
    if not stages:
        return last
    stage, proceed = stages[0], _chain(stages[1:], last)
    return lambda call: stage(call, proceed)


def chain_for(target: Target) -> Handler:
    stages = tuple(stage for stage, is_used in TARGET_STAGES if is_used(target))
    return _chain(stages, delivery.deliver)


dispatch: Final = _chain(CALL_STAGES, lambda call: call.target.chain(call))
