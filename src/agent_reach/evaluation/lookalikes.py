"""Capabilities whose words are nearly the same. It needs no model, so `lint` can do it offline."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

from agent_reach.v1.capability_pb2 import Capability

_ALIKE: Final = 0.7  # of the words of either, the share that both have
_MOST_COMPARED: Final = 50  # for each rare word, so that thousands of twins stay quick
# A word, or two Chinese characters side by side.
_WORD: Final = re.compile(r"(?=([\u3400-\u9fff]{2}))|([^\W_\u3400-\u9fff]+)")


def lookalikes(capabilities: Sequence[Capability]) -> Iterator[tuple[str, str]]:
    """Each capability that is hard to tell from an earlier one, and why."""
    words = [_words(each.description or each.display_name) for each in capabilities]
    rarity = Counter(word for each in words for word in each)
    having: defaultdict[str, list[int]] = defaultdict(list)
    examples: dict[str, str] = {}
    for index, (capability, own) in enumerate(zip(capabilities, words, strict=True)):
        for example in capability.examples:
            other = examples.setdefault(" ".join(example.casefold().split()), capability.name)
            if other != capability.name:
                yield (
                    capability.name,
                    f"is hard to tell from {other}: both have the example {example!r}",
                )
        # Two sets that are this alike share a word among the rarest few of each.
        rarest = sorted(own, key=lambda word: (rarity[word], word))[
            : int(len(own) * (1 - _ALIKE)) + 1
        ]
        earlier = sorted({each for word in rarest for each in having[word][:_MOST_COMPARED]})
        twins = (
            each for each in earlier if len(own & words[each]) >= _ALIKE * len(own | words[each])
        )
        if (twin := next(twins, None)) is not None:
            advice = "Say in their descriptions or examples what sets them apart"
            yield capability.name, f"is hard to tell from {capabilities[twin].name}. {advice}"
        for word in rarest:
            having[word].append(index)


def _words(text: str) -> set[str]:
    return {pair or word for pair, word in _WORD.findall(text.casefold())}
