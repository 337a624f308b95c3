"""A write's `verify`, compiled."""

from typing import Any, Final

from agent_reach import jsontext
from agent_reach.v1 import rules_pb2
from agent_reach.workflows.conditions import Condition, ConditionError
from agent_reach.workflows.references import MISSING, Template, TemplateError

_INPUT_ROOTS: Final = {"payload", "idempotency_key"}
_CONDITION_ROOTS: Final = ("payload", "result")


class Verification:
    def __init__(self, verify: rules_pb2.Verification) -> None:
        """Raises TemplateError for its input, and ConditionError for its `applied_if`."""
        self.capability = verify.capability
        self._input = Template(verify.input_json or '"$payload"')
        for root in sorted(self._input.roots - _INPUT_ROOTS):
            raise TemplateError(f"names ${root}, but has only $payload and $idempotency_key")
        if not verify.applied_if:
            raise ConditionError("is missing. Say which result proves the write")
        self._applied_if = Condition(verify.applied_if, plain_names=_CONDITION_ROOTS)

    def input_for(self, payload: Any, idempotency_key: str) -> Any:
        filled = self._input.fill({"payload": payload, "idempotency_key": idempotency_key})
        return {} if filled is MISSING else filled

    def proves(self, payload: Any, result: bytes) -> bool:
        found = jsontext.decode(result or b"null", exact=True)
        return self._applied_if.holds({"payload": payload, "result": found})
