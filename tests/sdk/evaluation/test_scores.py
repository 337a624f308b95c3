from hypothesis import given
from hypothesis import strategies as st

from agent_reach.evaluation.labelled import Labelled
from agent_reach.evaluation.lookalikes import lookalikes
from agent_reach.evaluation.scores import Answer, Confusion, Scores, by_layer, confusions
from agent_reach.v1.capability_pb2 import Capability

LAYERS = {"a": "lookup", "b": "lookup", "c": "money"}
ANSWERS = [
    Answer(Labelled(text, expected, 1), best, is_match)
    for text, expected, best, is_match in [
        ("right", "a", "a", True),
        ("right but unsure", "a", "a", False),
        ("wrong but unsure", "b", "a", False),
        ("wrong", "c", "b", True),
        ("no such thing", None, "a", True),
        ("rightly refused", None, "a", False),
    ]
]


def test_a_match_on_an_unanswerable_request_costs_precision_alone():
    assert Scores.of(ANSWERS) == Scores(6, top_1=0.5, precision=1 / 3, coverage=0.25)
    assert by_layer(ANSWERS, LAYERS)["money"] == Scores(1, 0, 0, 0)


def test_confusions_that_would_have_run_come_first():
    assert confusions(ANSWERS, LAYERS) == [
        Confusion("money", "lookup", 1, 1, "wrong"),
        Confusion(None, "lookup", 1, 1, "no such thing"),
        Confusion("lookup", "lookup", 1, 0, "wrong but unsure"),
    ]


def test_shared_examples_and_chinese_twins_are_found():
    capabilities = [
        Capability(name="live", description="查询商品的库存", examples=["Any left?"]),
        Capability(name="safety", description="查询商品的库存。"),
        Capability(name="refund", description="给订单退款", examples=["any  left?"]),
    ]

    assert [(name, "live" in why) for name, why in lookalikes(capabilities)] == [
        ("safety", True),
        ("refund", True),
    ]


@given(st.lists(st.sets(st.sampled_from("abcdefghijkl"), min_size=1), max_size=12))
def test_the_index_finds_what_comparing_every_pair_would(word_sets):
    capabilities = [
        Capability(name=str(n), description=" ".join(w)) for n, w in enumerate(word_sets)
    ]
    expected = [
        str(n)
        for n, own in enumerate(word_sets)
        if any(len(own & other) >= 0.7 * len(own | other) for other in word_sets[:n])
    ]

    assert [name for name, _ in lookalikes(capabilities)] == expected
