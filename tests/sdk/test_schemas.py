import asyncio
import json
from decimal import Decimal

import pytest

from agent_reach.schemas import MAX_REFERENCES, Schema, SchemaError


def compiled(schema):
    return Schema(json.dumps(schema))


def chain(length):
    links = {f"n{n}": {"$ref": f"#/$defs/n{n + 1}"} for n in range(1, length)}
    return {"$ref": "#/$defs/n1", "$defs": {**links, f"n{length}": {"type": "string"}}}


def test_faults_name_their_places_and_not_the_values():
    schema = compiled({"additionalProperties": {"type": "integer"}})
    faults = schema.faults({"pin": "secret", "n": 1.5})
    assert "pin: " in faults
    assert "n: " in faults.replace("pin: ", "")
    assert "secret" not in faults


def test_a_large_value_gets_only_its_first_fault():
    faults = compiled({"items": {"type": "string"}}).faults([1] * 1_000_000)
    assert faults == '0: the value is not of type "string"'


def test_numbers_are_compared_exactly():
    schema = compiled({"type": "integer", "maximum": 2**53})
    assert schema.faults(2**53) == schema.faults(Decimal("3.00")) == ""
    assert all(map(schema.faults, [2**53 + 1, 10**30, Decimal("3.10"), True]))


@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
async def test_a_url_is_refused_and_not_fetched(backend, keyword):
    with pytest.raises(SchemaError, match="nothing is fetched"):
        await asyncio.to_thread(compiled, {keyword: f"{backend.url}/schema.json"})
    assert backend.seen == []


def test_a_file_is_refused_although_it_holds_a_schema(tmp_path):
    path = tmp_path / "schema.json"
    path.write_text("{}")
    with pytest.raises(SchemaError, match="nothing is fetched"):
        compiled({"$ref": path.as_uri()})


def test_a_recursive_schema_finds_a_fault_three_levels_down():
    tree = compiled({"properties": {"n": {"type": "integer"}, "kids": {"items": {"$ref": "#"}}}})
    assert tree.faults({"kids": [{"kids": [{"n": "x"}]}]}).startswith("kids.0.kids.0.n: ")


@pytest.mark.parametrize(
    "loop",
    [
        {"$ref": "#"},
        {"allOf": [{"$ref": "#"}]},
        {"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}},
    ],
)
def test_a_loop_of_references_ends_and_the_rest_still_applies(loop):
    schema = compiled({"type": "object", **loop})
    assert schema.faults({}) == ""
    assert "object" in schema.faults(1)


def test_references_are_limited():
    assert "string" in compiled(chain(MAX_REFERENCES)).faults(1)
    with pytest.raises(SchemaError, match="limit of 10,000"):
        compiled(chain(MAX_REFERENCES + 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "must be a JSON object"),
        ("{", "is not valid JSON"),
        ('{"pattern": "("}', "is not valid JSON Schema: pattern"),
        ('{"$ref": "#/nope"}', "not found in it"),
    ],
)
def test_a_wrong_schema_is_refused(text, cause):
    with pytest.raises(SchemaError, match=cause):
        Schema(text)
