"""A call's way through the dispatcher, the same for every protocol and every backend."""

from collections.abc import Callable
from functools import cache
from typing import Final

from agent_reach_dispatcher.call import Handler, Stage
from agent_reach_dispatcher.stages import admission, delivery, recording, resolution, validation
from agent_reach_dispatcher.targets import Target


def _always(target: Target) -> bool:
    return True


def _writes(target: Target) -> bool:
    return not target.read_only


CALL_STAGES: Final[tuple[Stage, ...]] = (
    recording.record,  # outermost, so that refusals are counted too
    admission.authenticate,
    admission.check_envelope,
    resolution.resolve,  # from here on, the target's own chain
)

# Each stage, and the targets whose chains have it.
TARGET_STAGES: Final[tuple[tuple[Stage, Callable[[Target], bool]], ...]] = (
    (admission.authorise, _always),  # first: a refusal must not reveal the schema
    (admission.guard_write, _writes),
    (validation.validate_input, _always),
    (delivery.see_write_through, _writes),  # from here on, a caller's hanging up stops nothing
    (delivery.settle, _always),
    (validation.validate_output, _always),
)


@cache
def _chain(stages: tuple[Stage, ...], last: Handler) -> Handler:
    if not stages:
        return last
    stage, proceed = stages[0], _chain(stages[1:], last)
    return lambda call: stage(call, proceed)


def chain_for(target: Target) -> Handler:
    stages = tuple(stage for stage, is_used in TARGET_STAGES if is_used(target))
    return _chain(stages, delivery.attempt)


dispatch: Final = _chain(CALL_STAGES, lambda call: call.target.chain(call))
