"""The snapshot's feedback, by capability."""

from collections import defaultdict
from collections.abc import Iterable

from agent_reach.v1.catalog_pb2 import Entry
from agent_reach_common.snapshot import is_removal, split_key


class Lessons:
    def __init__(self) -> None:
        self._given: defaultdict[str, dict[str, tuple[int, str]]] = defaultdict(dict)

    def update(self, entries: Iterable[Entry]) -> dict[str, list[str]]:
        """All the texts, oldest first, of each capability whose feedback has changed."""
        changed = set()
        for entry in entries:
            kind, name = split_key(entry.key)
            if kind == "feedback":
                capability, feedback_id = split_key(name)
                changed.add(capability)
                if is_removal(entry):
                    self._given[capability].pop(feedback_id, None)
                else:
                    given = entry.feedback
                    self._given[capability][feedback_id] = (given.created_at_ms, given.text)
        texts = {name: [text for _, text in sorted(self._given[name].values())] for name in changed}
        for name in changed:
            if not texts[name]:
                del self._given[name]
        return texts
