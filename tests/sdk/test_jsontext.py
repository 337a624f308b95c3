import json
import math
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.jsontext import JsonError, decode, encode
from agent_reach.limits import MAX_NESTING, MAX_PAYLOAD_BYTES

texts = st.text('[]{}"\\订', max_size=8)
values = st.recursive(
    texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8
)


@dataclass
class Reading:
    value: float | None


def depth_of(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@given(st.integers() | st.integers(-(10**60), 10**60), st.booleans())
def test_an_integer_keeps_every_digit_and_gains_no_point(number, exact):
    assert encode(decode(b"[%d]" % number, exact=exact)) == b"[%d]" % number


@pytest.mark.parametrize("text", [b"3.0", b"1.10", b"12345678901234567.89", b"-0.0"])
def test_the_exact_decoder_keeps_a_fraction_as_written(text):
    assert encode(decode(text, exact=True)) == text


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("text", [b"NaN", b"Infinity", b"1e999", b"", b'"\xff"', b'"\\ud800"'])
def test_what_is_not_json_is_refused(text, exact):
    with pytest.raises(JsonError, match="is not valid JSON"):
        decode(text, exact=exact)


@pytest.mark.parametrize("value", [math.nan, {"a": [math.inf]}, {math.nan}, [Reading(math.nan)]])
def test_nan_is_never_written_as_null(value):
    with pytest.raises(JsonError, match="NaN or infinity"):
        encode(value)


def test_a_real_null_is_written():
    assert encode([Reading(None), {1.5}, b"a"]) == b'[{"value":null},[1.5],"YQ=="]'


@given(values, texts, st.integers(MAX_NESTING - 4, MAX_NESTING + 1))
def test_the_depth_check_agrees_with_a_walk_of_the_value(value, text, levels):
    for level in range(levels):
        value = [text, value] if level % 2 else {text: value}
    data = json.dumps(value).encode()
    if depth_of(value) <= MAX_NESTING:
        assert decode(data) == value
    else:
        with pytest.raises(JsonError, match="deeper than the limit of 128"):
            decode(data)


def test_brackets_inside_strings_are_not_nesting():
    value = ["\\", "[" * 500, '"' + "{" * 500]
    assert decode(encode(value)) == value


def test_the_size_limit_is_exact_both_ways():
    text = "x" * (MAX_PAYLOAD_BYTES - 2)
    assert decode(encode(text)) == text
    with pytest.raises(JsonError, match="16 MiB"):
        encode(text + "x")
    with pytest.raises(JsonError, match="16 MiB"):
        decode(encode(text) + b" ")
