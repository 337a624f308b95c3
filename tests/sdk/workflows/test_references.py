import json
from decimal import Decimal

import pytest

from agent_reach import jsontext
from agent_reach.workflows.references import MISSING, Template, TemplateError

VALUES = {
    "context": {"n": 7, "ok": False, "zip": "007", "none": None, "note": "$context.n"},
    "pay-back": {"items": [{"unit-price": Decimal("1.10")}], "id": 2**70},
}


@pytest.mark.parametrize(
    ("shape", "filled"),
    [
        (["$context.n", "$context.ok", "$context.zip", "$context.none"], '[7,false,"007",null]'),
        ({"a": {"b": "$pay-back.items[0].unit-price"}}, '{"a":{"b":1.10}}'),
        ("$pay-back.id", str(2**70)),
        ("$context.note", '"$context.n"'),
        (["$$context.n", "$5", "see $context.n"], '["$context.n","$5","see $context.n"]'),
        ({"a": "$skipped.x", "b": ["$pay-back.items[1]", "$context.zip[0]"]}, '{"b":[]}'),
    ],
)
def test_a_template_is_filled_with_types_kept_and_text_left_as_text(shape, filled):
    assert jsontext.to_text(Template(json.dumps(shape)).fill(VALUES)) == filled


def test_a_lone_reference_to_nothing_is_missing():
    assert Template('"$context.n.deeper"').fill(VALUES) is MISSING


def test_roots_come_from_values_and_not_keys():
    assert Template('{"$key": ["$a.x", {"k": "$b-2"}, "$$c"]}').roots == {"a", "b-2"}


@pytest.mark.parametrize("text", ["$a.", "${a.b}", "$a.b + 1", "$a[-1]"])
def test_a_near_miss_is_refused(text):
    with pytest.raises(TemplateError, match="is no reference"):
        Template(json.dumps(text))
