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
# Chinese puts an object between a negation and its verb: "别把订单取消".
_OBJECT: Final = r"(?:[把将给帮替][^\W了]{1,12}?)?"
_CLAUSE_END: Final = re.compile(
    r"[.,;:!?，。；：！？]| - |\b(?:but|just|only|and|instead)\b|[只而就]"
)
_TO_SPEAKER: Final = re.compile(r" (?:me|us) ")
_HAN_CHARACTER: Final = re.compile(f"[{HAN}]")


@dataclass(frozen=True, slots=True)
class Intent:
    action: Action
    declined: tuple[str, ...]  # the verbs that it negates
    wanted: str  # the request without those
    only_mentions: bool = False  # it speaks of a change, as in "the refund", and asks for none


class Verbs:
    def __init__(self, lists: WordLists) -> None:
        entries = lists.actions
        self._action_of = {
            verb.casefold(): Action[kind.upper()]
            for kind in ("look", "create", "update", "delete", "do")
            for verb in entries[kind]
        }
        self._question, self._question_ending, self._polite_order, self._wish = (
            re.compile("|".join(entries[key])) for key in PATTERN_LISTS
        )
        negation = rf"(?:{_any(entries['negations'])}) ?(?:(?:{_any(entries['fillers'])}) ?){{0,4}}"
        self._cue = re.compile(
            rf"(?:(?P<negated>{negation}{_OBJECT})|(?P<noun>(?:{_any(entries['determiners'])}) ?))?"
            rf"(?:(?P<verb>{_any(self._action_of, '(?:s|ing)?')})|{_any(entries['topics'])})"
        )
        self._facet = re.compile(rf"(?: |[{HAN}]{{0,2}})(?:{_any(entries['facets'])})")
        changes = (verb for verb, kind in self._action_of.items() if kind != Action.LOOK)
        self._done = re.compile(rf"\b(?:{longest_first(changes)})(?:[a-z]?ed|(?<=e)d)\b")

    def intent(self, request: str) -> Intent:
        text = _plain(request)
        cues = list(self._cue.finditer(text))
        negated = [cue for cue in cues if cue["negated"] and cue["verb"]]
        declined = tuple(cue["verb"] for cue in negated if self._kind(cue) != Action.LOOK)
        asks = self._question.search(text) or (
            self._question_ending.search(text) and not self._polite_order.search(text)
        )
        action = Action.LOOK if asks else self._first(cues, as_order=True)
        if not action and not declined and self._wish.search(text):  # "I want a refund"
            is_wished = any(_is_new(cue) and self._kind(cue) == Action.DO for cue in cues)
            action = Action.DO if is_wished else action
        if not declined:
            return Intent(action, (), request, not action and self._only_mentions(text, cues))
        wanted = self._cue.sub(lambda cue: " " if cue["negated"] and cue["verb"] else cue[0], text)
        # If the only changes that it names are ones to leave undone, it asks for none.
        return Intent(action or Action.LOOK, declined, wanted.strip() or request)

    def action_of(self, description: str) -> Action:
        return self._first(list(self._cue.finditer(_plain(description))), as_order=False)

    def _only_mentions(self, text: str, cues: list[re.Match[str]]) -> bool:
        is_wanted = any(map(_is_new, cues)) or self._is_wish(text)
        return bool(cues or self._done.search(text)) and not is_wanted

    def _is_wish(self, text: str) -> bool:
        return bool(self._wish.search(text) or self._polite_order.search(text))

    def _first(self, cues: list[re.Match[str]], *, as_order: bool) -> Action:
        negated_until = 0
        for place, cue in enumerate(cues):
            if not cue["verb"]:
                return Action.LOOK
            if cue["negated"]:  # with its object: "don't place a new order"
                end = _CLAUSE_END.search(cue.string, cue.end())
                negated_until = end.start() if end else len(cue.string)
                continue
            if (action := self._kind(cue)) == Action.LOOK:
                return action
            # In a request, "orders" and "shipping" are nouns. A description says "Creates".
            is_bent = as_order and cue["verb"] not in self._action_of
            if cue["noun"] or is_bent or cue.start() < negated_until:
                continue
            return Action.LOOK if self._is_about(cue, cues[place + 1 : place + 4]) else action
        return Action.UNSTATED

    def _is_about(self, cue: re.Match[str], later: list[re.Match[str]]) -> bool:
        """Whether the words after a verb of change show that information is all that is wanted."""
        if self._kind(cue) != Action.DO:
            # Between a noun and a closing topic, as in "库存调整记录".
            is_inside = cue.start() > 0 and bool(later) and later[0].start() == cue.end()
            is_last = is_inside and not later[0]["verb"] and later[0].end() == len(cue.string)
            return is_last and not self._is_wish(cue.string)
        if self._facet.match(cue.string, cue.end()):
            return True
        if _TO_SPEAKER.match(cue.string, cue.end()):  # "send me the order details"
            return any(not each["verb"] or self._kind(each) == Action.LOOK for each in later)
        return bool(later) and self._is_subject(cue, later[0])

    def _is_subject(self, cue: re.Match[str], following: re.Match[str]) -> bool:
        """As in "refund status" and "退款查询"."""
        is_noun = not following["verb"] or self._kind(following) == Action.LOOK
        gap = cue.string[
            cue.end() : following.end("noun") if following["noun"] else following.start()
        ]
        return is_noun and bool(_SHORT_GAP.fullmatch(gap))

    def _kind(self, cue: re.Match[str]) -> Action:
        verb = cue["verb"]
        return self._action_of.get(verb) or self._action_of[re.sub("(s|ing)$", "", verb)]


def _is_new(cue: re.Match[str]) -> bool:
    return cue["noun"] in ("a ", "an ")


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def _any(phrases: Iterable[str], ending: str = "") -> str:
    """Chinese phrases match anywhere, and others only as whole words."""
    folded = {_plain(phrase) for phrase in phrases}
    chinese = {phrase for phrase in folded if _HAN_CHARACTER.search(phrase)}
    others = longest_first(folded - chinese)
    return rf"(?<![a-z])(?:{others}){ending}(?![a-z])|{longest_first(chinese)}"
