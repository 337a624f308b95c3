"""The several ways in which a text is matched by its words."""

import enum
from collections.abc import Hashable, Iterable, Mapping
from typing import Final

import numpy as np
from numpy.typing import NDArray

# A term is a hash, so there is no vocabulary to maintain. None leaves the process. Its field is in
# its top bits, so sorted terms are grouped by field.
Terms = NDArray[np.int64]

_HASH_BITS: Final = 56
_HASH_MASK: Final = (1 << _HASH_BITS) - 1


class Field(enum.IntEnum):
    WORDS = 0
    CONCEPTS = 1  # lines of the thesaurus
    QUALIFIERS = 2  # those that say when or which aspect, and name no subject
    VERB_CONCEPTS = 3  # those that start with a verb of creating, updating or deleting
    PAIRS = 4  # neighbouring words
    CHARACTERS = 5  # Chinese ones
    PARAMETERS = 6
    # Of the name. These also tell which capability a negated verb rules out.
    TITLE = 7
    TITLE_CONCEPTS = 8


def terms_of(fields: Mapping[Field, Iterable[Hashable]]) -> list[int]:
    terms: list[int] = []
    for field, items in fields.items():
        top = field << _HASH_BITS
        terms += [top | hash(item) & _HASH_MASK for item in items]
    return terms


def fields_of(terms: Terms) -> Terms:
    return terms >> _HASH_BITS
