"""Whether one instance is too slow to be given calls. It is told the time, and does no I/O."""

from dataclasses import dataclass
from typing import Final

_TIMEOUTS_IN_A_ROW: Final = 2
_EJECTED_FOR_S: Final = 30


@dataclass(slots=True)
class Ejection:
    until: float = 0.0
    _timeouts: int = 0

    def note(self, now: float, *, timed_out: bool) -> bool:
        """Return whether this ejects the instance."""
        self._timeouts = self._timeouts + 1 if timed_out else 0
        if self._timeouts < _TIMEOUTS_IN_A_ROW:
            return False
        was_in, self.until, self._timeouts = self.until <= now, now + _EJECTED_FOR_S, 0
        return was_in
