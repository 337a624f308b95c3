import json

import numpy as np
import pytest

from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.router_pb2 import DECISION_AMBIGUOUS, DECISION_MATCH
from agent_reach_router.ranking.actions import only_looks
from agent_reach_router.ranking.analysis import Analyser
from agent_reach_router.ranking.bm25 import WordIndex
from agent_reach_router.ranking.decision import Ranked, decide
from agent_reach_router.ranking.index import Index
from agent_reach_router.ranking.profile import Profile
from agent_reach_router.ranking.words import words_of


@pytest.fixture(scope="module")
def analyser(encoder):
    return Analyser(encoder)


def document(analyser, name, description, examples=()):
    capability = Capability(name=name, description=description, examples=examples)
    return analyser.document(Profile.of(capability))


def test_names_are_split_at_dots_underscores_and_humps():
    assert words_of("crm.getHTTPStatus_codes") == words_of("crm get http status code")


def test_chinese_is_segmented_and_parted_from_english():
    assert words_of("导出csv") == ["导出", "csv"]


def test_words_alone_find_a_chinese_description(analyser):
    words = WordIndex([document(analyser, "x", text) for text in ("删除用户账号", "查询订单列表")])

    scores = words.scores(analyser.query("请帮我查询订单").terms, np.array([True, True]))

    assert scores[1] > scores[0] == 0


def test_one_capabilitys_examples_do_not_crowd_out_the_others(analyser):
    talkative = document(analyser, "x", "Track.", [f"where is parcel {n}" for n in range(80)])
    index = Index([talkative, document(analyser, "y", "Print a label.")])

    shortlist = index.search(analyser.query("where is parcel 7"), np.array([True, True]))

    assert len(shortlist.documents) == 2


def test_nested_parameters_and_their_choices_are_matched_against():
    line = {"properties": {"unitKind": {"enum": ["pallet", 7]}, "anything": True}}
    schema = {"properties": {"lines": {"description": "What to ship", "items": line}}}

    profile = Profile.of(Capability(name="ship", input_schema_json=json.dumps(schema)))

    assert profile.summary.endswith("lines What to ship; unit Kind pallet; anything")


def test_a_write_needs_more_confidence_than_a_read():
    assert decide([Ranked("x", 0.7, read_only=True)], only_looks=False) == DECISION_MATCH
    assert decide([Ranked("x", 0.7, read_only=False)], only_looks=False) == DECISION_AMBIGUOUS


def test_a_match_needs_a_clear_lead():
    ranked = [Ranked("x", 0.66, read_only=True), Ranked("y", 0.33, read_only=True)]

    assert decide(ranked, only_looks=False) == DECISION_AMBIGUOUS


@pytest.mark.parametrize(
    ("text", "looks"),
    [
        ("Where is my refund?", True),
        ("refund status of A-17", True),
        ("don't cancel it", True),
        ("看看退款", True),
        ("update the status to shipped", False),
        ("can you refund A-17?", False),
        ("可以帮我退款吗", False),
    ],
)
def test_a_request_to_look_is_told_from_a_request_to_change(text, looks):
    assert only_looks(text) is looks
