from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_reach import jsontext
from agent_reach.workflows.conditions import Condition, ConditionError

VALUES = jsontext.decode(
    b"""{"context": {"n": 3, "price": 500.50, "whole": 3.00, "id": 9007199254740993,
    "text": "$a", "items": [{"n": 1.10}]}, "pay-back": {"ok": true}}""",
    exact=True,
)


@pytest.mark.parametrize(
    "source",
    [
        "$context.n > 2.5 && $context.n == 3.0",
        "$context.price > 500 && $context.price == 500.5",
        "$context.whole == 3",
        "$context.id != 9007199254740992",
        "$context.items.exists(item, item.n == 1.1)",
        "$pay-back.ok",
        "has($pay-back.ok) && !has($pay-back.other) && !has($skipped.ok)",
        "$context.text == '$a' && $context.text == \"$a\"",
        "'''it's $a'''.endsWith($context.text)",
        r"r'\d' != '$a' && $pay-back.ok",
        "// it's not $a\n$pay-back.ok // it's this",
    ],
)
def test_a_condition_holds_and_its_opposite_does_not(source):
    assert "a" not in Condition(source).roots
    assert Condition(source).holds(VALUES) is True
    assert Condition(f"!({source}\n)").holds(VALUES) is False


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("$context.n >", "is not valid CEL: Syntax error"),
        ("$context.n >\n 1 1", "extraneous input '1'"),
        ("$context.text == paid", '"paid" for text'),
        ("$context.other > 1", "no field 'other'"),
        ("$context.n", "neither true nor false"),
        ("$context.n / 0 > 1", "division by zero"),
        pytest.param("true || " * 300 + "true", "longer than the limit", id="long"),
        pytest.param("(" * 1000 + "true" + ")" * 1000, "is not valid CEL", id="parentheses"),
        pytest.param("[" * 1000 + "]" * 1000, "is not valid CEL", id="lists"),
        pytest.param("$context" + ".b" * 1000, "no field 'b'", id="fields"),
    ],
)
def test_a_condition_without_an_answer_says_why(source, cause):
    with pytest.raises(ConditionError, match=cause):
        Condition(source).holds(VALUES)


@pytest.mark.parametrize(
    "source", ["1+" * 1000 + "1>0", "!" * 2000 + "true", "(" * 90 + "true" + ")" * 90], ids=len
)
def test_the_longest_conditions_fit_a_threads_stack(source):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: Condition(source).holds({})).result()
