"""Whether a request only asks to look."""

import re
import tomllib
from typing import Final

from agent_reach_router.ranking.resources import data_text

_CUES: Final = {
    kind: "|".join(patterns) for kind, patterns in tomllib.loads(data_text("actions.toml")).items()
}
_QUESTION: Final = re.compile(_CUES["questions"])
_VERB: Final = re.compile(
    f"(?P<negated>{_CUES['negations']})?(?:(?P<look>{_CUES['look']})|{_CUES['change']})"
)


def only_looks(text: str) -> bool:
    """True as well when the only changes that it names are ones to leave undone."""
    text = text.casefold()
    if _QUESTION.search(text):
        return True
    declined = False
    for verb in _VERB.finditer(text):
        if not verb["negated"]:
            return bool(verb["look"])
        declined = declined or not verb["look"]
    return declined
