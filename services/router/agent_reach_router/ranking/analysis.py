"""Capabilities and requests as vectors and words. This is the slow part of indexing and routing."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Final

import numpy as np
from numpy.typing import NDArray

from agent_reach_router.encoding.encoder import Encoder, Encoders, Vectors
from agent_reach_router.ranking.actions import Action, Intent, Verbs
from agent_reach_router.ranking.meaning import Subjects
from agent_reach_router.ranking.parameters import numbers_in, shapes_in
from agent_reach_router.ranking.profile import MAX_CHARACTERS, Profile
from agent_reach_router.ranking.resources import WordLists
from agent_reach_router.ranking.terms import Field, Terms, terms_of
from agent_reach_router.ranking.words import Vocabulary, characters_of, is_english

EncodeDocuments = Callable[[Encoder, Sequence[str]], list[Vectors]]

_CONCEPT_FIELDS: Final = (Field.CONCEPTS, Field.QUALIFIERS, Field.VERB_CONCEPTS)
_VAGUE: Final = (Action.UNSTATED, Action.DO)


@dataclass(frozen=True, slots=True)
class Document:
    profile: Profile
    # A row for the description, then one for each example. A row is the main encoder's vector and
    # then the English one's, which is zero for a text in another script.
    vectors: NDArray[np.float16]
    main_width: int
    in_english: tuple[bool, ...]  # for each row
    sum_lengths: tuple[float, float]  # of the sum of the rows, for each encoder
    terms: Terms
    counts: NDArray[np.uint16]
    action: Action  # as its name and description state it
    example_actions: Action


@dataclass(frozen=True, slots=True)
class Wording:
    """What is known of a request before it is encoded."""

    intent: Intent
    in_english: bool
    terms: Terms
    word_count: int
    concept_count: int
    declined_terms: Terms
    numbers: int
    payload_fields: frozenset[str]


@dataclass(frozen=True, slots=True)
class Query:
    wording: Wording
    main: Vectors
    english: Vectors | None
    chance_similarity: float


class Analyser:
    def __init__(self, encoders: Encoders, lists: WordLists) -> None:
        self.encoders = encoders
        self._vocabulary = Vocabulary(lists)
        self._verbs = Verbs(lists)
        self._main = Subjects(encoders.main, ["english", "chinese"])
        self._english = Subjects(encoders.english, ["english"]) if encoders.english else None
        self._vocabulary.words("词典")  # loads the segmenter's dictionary before a request needs it

    def documents(self, profiles: Sequence[Profile], encode: EncodeDocuments) -> list[Document]:
        """`encode` is where a cache comes in."""
        # The main encoder does best on name and description, and the English one with the details.
        texts = [text for each in profiles for text in (each.heading, *each.examples)]
        in_english = [is_english(text) for text in texts]
        vectors = self._main.of(np.stack(encode(self.encoders.main, texts)))
        if self.encoders.english and self._english:
            fuller = [text for each in profiles for text in (each.summary, *each.examples)]
            wanted = [text for text, flag in zip(fuller, in_english, strict=True) if flag]
            second = np.zeros((len(texts), self._english.width), dtype=np.float32)
            if wanted:
                second[in_english] = self._english.of(
                    np.stack(encode(self.encoders.english, wanted))
                )
            vectors = np.hstack([vectors, second])
        documents, start = [], 0
        for profile in profiles:
            rows = slice(start, start := start + 1 + len(profile.examples))
            documents.append(self._document(profile, vectors[rows], in_english[rows]))
        return documents

    def wording(self, request: str, payload_fields: frozenset[str] = frozenset()) -> Wording:
        intent = self._verbs.intent(request)
        words = self._vocabulary.words(intent.wanted)
        fields = self._fields(intent.wanted, words)
        fields[Field.PARAMETERS] = words + self._vocabulary.words(" ".join(shapes_in(request)))
        fields[Field.TITLE_CONCEPTS] = [line for each in _CONCEPT_FIELDS for line in fields[each]]
        terms = terms_of(fields)
        declined = self._title_terms(" ".join(intent.declined)) if intent.declined else []
        return Wording(
            intent=intent,
            in_english=is_english(request),
            terms=np.array(sorted(set(terms)), dtype=np.int64),
            word_count=len(set(words)),
            concept_count=len(set(fields[Field.CONCEPTS])),
            declined_terms=np.array(declined, dtype=np.int64),
            numbers=numbers_in(request),
            payload_fields=payload_fields,
        )

    def query(self, wording: Wording, vector: Vectors) -> Query:
        """`vector` is the main encoder's for `wording.intent.wanted`."""
        subject = self._main.of(vector)
        return Query(wording, subject, None, self._main.chance_similarity(subject))

    def with_english(self, query: Query, vector: Vectors) -> Query:
        assert self._english
        return replace(query, english=self._english.of(vector))

    def encode(self, wording: Wording) -> Query:
        """With both encoders and on this thread, for where nothing else is waiting."""
        (main, english), texts = self.encoders, [wording.intent.wanted]
        query = self.query(wording, *main.queries(texts))
        if english and wording.in_english:
            return self.with_english(query, *english.queries(texts))
        return query

    def _document(self, profile: Profile, vectors: Vectors, in_english: list[bool]) -> Document:
        terms = self._title_terms(profile.title)
        cues = self._vocabulary.words(profile.parameters.cues[:MAX_CHARACTERS])
        terms += terms_of({Field.PARAMETERS: cues})
        for text in (profile.title, profile.summary, *profile.examples):
            terms += terms_of(self._fields(text, self._vocabulary.words(text)))
        distinct, counts = np.unique(np.array(terms, dtype=np.int64), return_counts=True)
        example_actions = Action.UNSTATED
        for example in profile.examples:
            example_actions |= self._verbs.intent(example).action
        main, english = np.split(vectors.sum(axis=0), [self._main.width])
        return Document(
            profile=profile,
            vectors=vectors.astype(np.float16),
            main_width=self._main.width,
            in_english=tuple(in_english),
            sum_lengths=(float(np.linalg.norm(main)), float(np.linalg.norm(english))),
            terms=distinct,
            counts=counts.clip(max=1000).astype(np.uint16),
            action=self._stated_action(profile),
            example_actions=example_actions,
        )

    def _fields(self, text: str, words: list[str]) -> dict[Field, Sequence[Hashable]]:
        concepts: dict[Field, list[Hashable]] = {field: [] for field in _CONCEPT_FIELDS}
        for line in self._vocabulary.concepts(text):
            concepts[self._vocabulary.field_of_line[line]].append(line)
        return {
            Field.WORDS: words,
            **concepts,
            Field.PAIRS: list(pairwise(words)),
            Field.CHARACTERS: characters_of(words),
        }

    def _stated_action(self, profile: Profile) -> Action:
        """A name may have its verb at either end, and its other words are nouns: `order.cancel`."""
        named = [self._verbs.intent(word).action for word in profile.title.split()]
        described = self._verbs.action_of(profile.description)
        if described not in _VAGUE and described in named:  # `file.delete` files nothing
            return described
        return described | next((each for each in named if each not in _VAGUE), Action.UNSTATED)

    def _title_terms(self, title: str) -> list[int]:
        words, concepts = self._vocabulary.words(title), self._vocabulary.concepts(title)
        return terms_of({Field.TITLE: words, Field.TITLE_CONCEPTS: concepts})
