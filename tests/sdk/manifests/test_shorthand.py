import json

import pytest

from agent_reach.manifests.doubts import doubts


@pytest.fixture
def schema(capability):
    return lambda text: json.loads(capability(f"name: a\ninput_schema:\n {text}").input_schema_json)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("string", {"type": "string"}),
        ("any", {}),
        ("enum(paid, on hold)", {"type": "string", "enum": ["paid", "on hold"]}),
        ("""enum("a, b" , 'c' )""", {"type": "string", "enum": ["a, b", "c"]}),
        ("enum(甲，乙)", {"type": "string", "enum": ["甲", "乙"]}),
        ("enum(1, -2)", {"type": "integer", "enum": [1, -2]}),
        ("enum(007, 1)", {"type": "string", "enum": ["007", "1"]}),
        ("{type: array, items: integer}", {"type": "array", "items": {"type": "integer"}}),
        ("{type: string, enum: [no, 1.10]}", {"type": "string", "enum": ["no", "1.10"]}),
        (
            "{type: [string, null], enum: [1.10, null]}",
            {"type": ["string", "null"], "enum": ["1.10", None]},
        ),
        ("{type: boolean, default: no}", {"type": "boolean", "default": False}),
        (
            "{prefixItems: [{type: string, const: 1.10}]}",
            {"prefixItems": [{"type": "string", "const": "1.10"}]},
        ),
        (
            "{properties: {n: {type: number, required: yes}}}",
            {"properties": {"n": {"type": "number"}}, "required": ["n"]},
        ),
    ],
)
def test_a_shorthand_field_becomes_json_schema(schema, text, expected):
    assert schema(f"f: {text}") == {"type": "object", "properties": {"f": expected}}


def test_a_field_is_optional_unless_marked(schema):
    fields = "{a: {type: string, required: true}, b: {required: false}, c: string}"
    assert schema(fields)["required"] == ["a"]


def test_json_schema_is_kept_as_written(schema):
    written = {"$defs": {"n": {"maximum": 2**70}}, "items": {"$ref": "#/$defs/n"}}
    assert schema(json.dumps(written)) == written


def test_a_schema_that_may_have_meant_a_bare_type_is_doubted(read):
    (doubt,) = doubts(*read("name: a\ndescription: d\noutput_schema: {type: string}"))
    assert "add a `$schema` line" in doubt.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{f: strng}", "did you mean 'string'"),
        ("{f: {type: string, requird: true}}", "did you mean 'required'"),
        ("{f: [string]}", "must be a type"),
        ("{f: enum(a, b)}", "quote text that has a comma"),
        ("{properties: {f: {type: string}}, required: [f]}", "needs `type: object`"),
        ("{type: object, required: 3}", "is not valid JSON Schema"),
        ("{$ref: other.json}", "nothing is fetched"),
    ],
)
def test_a_wrong_schema_is_refused_with_its_line(refusal, text, cause):
    message = refusal(f"name: a\ninput_schema: {text}")
    assert "m.yaml:2: " in message
    assert cause in message
