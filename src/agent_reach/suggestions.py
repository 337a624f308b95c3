"""Help with typing mistakes."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause that names the nearest known word, to end a message with, or ""."""
    nearest = get_close_matches(word[:200].lower(), known, n=1)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""
