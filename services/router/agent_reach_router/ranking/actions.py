"""What a request asks to be done, and what a capability does."""

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from agent_reach_router.ranking.resources import PATTERN_LISTS, WordLists
from agent_reach_router.ranking.words import HAN, longest_first


class Action(enum.IntFlag):
    UNSTATED = 0
    LOOK = enum.auto()
    CREATE = enum.auto()
    UPDATE = enum.auto()
    DELETE = enum.auto()
    DO = enum.auto()


# Between a word such as "refund" and a topic that makes it a noun: "refund request status".
_SHORT_GAP: Final = re.compile(rf" (?!(the|my|a|an|me|us) )([\w-]+ )?|[{HAN}]{{0,3}}")
_HAN_CHARACTER: Final = re.compile(f"[{HAN}]")


@dataclass(frozen=True, slots=True)
class Intent:
    action: Action
    declined: tuple[str, ...]  # the verbs that it negates
    wanted: str  # the request without those


class Verbs:
    def __init__(self, lists: WordLists) -> None:
        entries = lists.actions
        self._action_of = {
            verb.casefold(): Action[kind.upper()]
            for kind in ("look", "create", "update", "delete", "do")
            for verb in entries[kind]
        }
        self._question, self._question_ending, self._polite_order = (
            re.compile("|".join(entries[key])) for key in PATTERN_LISTS
        )
        negation = rf"(?:{_any(entries['negations'])}) ?(?:(?:{_any(entries['fillers'])}) ?){{0,4}}"
        self._cue = re.compile(
            rf"(?:(?P<negated>{negation})|(?P<noun>(?:{_any(entries['determiners'])}) ?))?"
            rf"(?:(?P<verb>{_any(self._action_of, '(?:s|ing)?')})|{_any(entries['topics'])})"
        )

    def intent(self, request: str) -> Intent:
        text = _plain(request)
        cues = list(self._cue.finditer(text))
        negated = [cue for cue in cues if cue["negated"] and cue["verb"]]
        declined = tuple(cue["verb"] for cue in negated if self._kind(cue) != Action.LOOK)
        asks = self._question.search(text) or (
            self._question_ending.search(text) and not self._polite_order.search(text)
        )
        action = Action.LOOK if asks else self._first(cues, as_order=True)
        if not declined:
            return Intent(action, (), request)
        wanted = self._cue.sub(lambda cue: " " if cue["negated"] and cue["verb"] else cue[0], text)
        # If the only changes that it names are ones to leave undone, it asks for none.
        return Intent(action or Action.LOOK, declined, wanted.strip() or request)

    def action_of(self, description: str) -> Action:
        return self._first(list(self._cue.finditer(_plain(description))), as_order=False)

    def _first(self, cues: list[re.Match[str]], *, as_order: bool) -> Action:
        for cue, following in zip(cues, [*cues[1:], None], strict=False):
            if not cue["verb"]:
                return Action.LOOK
            # In a request, "orders" and "shipping" are nouns. A description says "Creates".
            is_bent = as_order and cue["verb"] not in self._action_of
            action = self._kind(cue)
            if cue["negated"] or (action != Action.LOOK and (cue["noun"] or is_bent)):
                continue
            if following and action != Action.LOOK and self._is_subject(cue, following):
                return Action.LOOK
            return action
        return Action.UNSTATED

    def _is_subject(self, cue: re.Match[str], following: re.Match[str]) -> bool:
        """As in "refund status" and "退款查询"."""
        if following["verb"]:
            is_noun = self._kind(following) == Action.LOOK and self._kind(cue) == Action.DO
        else:
            is_noun = self._kind(cue) == Action.DO
        gap = cue.string[
            cue.end() : following.end("noun") if following["noun"] else following.start()
        ]
        return is_noun and bool(_SHORT_GAP.fullmatch(gap))

    def _kind(self, cue: re.Match[str]) -> Action:
        verb = cue["verb"]
        return self._action_of.get(verb) or self._action_of[re.sub("(s|ing)$", "", verb)]


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def _any(phrases: Iterable[str], ending: str = "") -> str:
    """Chinese phrases match anywhere, and others only as whole words."""
    folded = {_plain(phrase) for phrase in phrases}
    chinese = {phrase for phrase in folded if _HAN_CHARACTER.search(phrase)}
    others = longest_first(folded - chinese)
    return rf"(?<![a-z])(?:{others}){ending}(?![a-z])|{longest_first(chinese)}"
