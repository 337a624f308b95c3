import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.router_pb2 import DECISION_AMBIGUOUS, DECISION_MATCH
from agent_reach_router.encoding.encoder import Encoder
from agent_reach_router.ranking.bm25 import WordIndex
from agent_reach_router.ranking.confidence import Bar, Weights
from agent_reach_router.ranking.decision import decide
from agent_reach_router.ranking.index import Index, Search
from agent_reach_router.ranking.profile import Profile
from agent_reach_router.ranking.ranker import Evidence, Ranked
from agent_reach_router.ranking.resources import WordLists
from agent_reach_router.ranking.terms import Field
from agent_reach_router.ranking.words import Vocabulary

words_of = Vocabulary(WordLists.load()).words
BOTH = np.array([True, True])
BARS = Weights({}, {}, read_bar=Bar(0.6, 0.4), write_bar=Bar(0.8, 0.6))


def document(analyser, name, description, examples=()):
    capability = Capability(name=name, description=description, examples=examples)
    return analyser.documents([Profile.of(capability)], Encoder.documents)[0]


def test_names_are_split_at_dots_underscores_and_humps():
    assert words_of("crm.getHTTPStatus_codes") == words_of("crm get http status code")


def test_chinese_is_segmented_and_parted_from_english():
    assert words_of("导出csv") == ["导出", "csv"]


def test_words_alone_find_a_chinese_description(analyser):
    words = WordIndex([document(analyser, "x", text) for text in ("删除用户账号", "查询订单列表")])

    scores = words.scores(analyser.wording("请帮我查询订单").terms, BOTH)[Field.WORDS]

    assert scores[1] > scores[0] == 0


def test_one_capabilitys_examples_do_not_crowd_out_the_others(analyser):
    talkative = document(analyser, "x", "Track.", [f"where is parcel {n}" for n in range(80)])
    index = Index([talkative, document(analyser, "y", "Print a label.")])

    query = analyser.encode(analyser.wording("where is parcel 7"))

    shortlist = Search(index, query, BOTH).shortlist(query)

    assert len(shortlist.documents) == 2


def test_nested_parameters_and_their_choices_are_matched_against():
    line = {"properties": {"unitKind": {"enum": ["pallet", 7]}, "anything": True}}
    schema = {"properties": {"lines": {"description": "What to ship", "items": line}}}

    profile = Profile.of(Capability(name="ship", input_schema_json=json.dumps(schema)))

    assert profile.summary.endswith("lines What to ship; unit Kind pallet; anything")


def test_a_write_needs_more_confidence_than_a_read_and_either_needs_a_lead(analyser):
    wording = analyser.wording("labels")
    first, second = document(analyser, "x", "Labels."), document(analyser, "y", "Weather.")

    def decision(confidence, runner_up, read_only):
        ranked = [Ranked(first, confidence, read_only, 0), Ranked(second, runner_up, True, 1)]
        return decide(wording, ranked, BARS).decision

    assert decision(0.7, 0.1, read_only=True) == DECISION_MATCH
    assert decision(0.7, 0.1, read_only=False) == DECISION_AMBIGUOUS
    assert decision(0.66, 0.33, read_only=True) == DECISION_AMBIGUOUS


def test_any_request_gets_probabilities_even_from_capabilities_with_no_words(analyser):
    index = Index([document(analyser, "_", ""), document(analyser, "-", "的")])

    @given(st.text(min_size=1).filter(str.strip))
    def check(text):
        query = analyser.encode(analyser.wording(text))
        evidence = Evidence.of(query, Search(index, query, BOTH).shortlist(query), lambda _: True)
        assert 0 <= sum(each.confidence for each in evidence.ranked(Weights.shipped())) <= 1

    check()
