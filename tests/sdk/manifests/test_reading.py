import json

import pytest

from agent_reach.manifests import load
from agent_reach.v1.capability_pb2 import Capability

NODE = "workflow: w\nnodes:\n- id: a\n  capability: c\n  input:\n    v: "
AWKWARD = "订单 😀 \\ud83d\\ude00 a \x85 b \u2028 c \x7f \x9f \uffff / end"


@pytest.mark.parametrize("text", ["no", "on", "1.10", "007", "2024-02-29", "12:30", "true", "1e3"])
def test_a_text_field_is_what_was_typed(capability, text):
    read = capability(f"name: a\nversion: {text}\ntags: [{text}]")
    assert (read.version, read.tags) == (text, [text])


@pytest.mark.parametrize(
    ("typed", "as_json"),
    [
        *((text, f'"{text}"') for text in ("no", "on", "007", "2024-02-29", "+4930", ".nan")),
        *((text, text) for text in ("1.10", "3", "true", "null", str(2**70))),
        ("'3'", '"3"'),
        ("!!str 3", '"3"'),
        ("-.5", "-0.5"),
        ("~", "null"),
    ],
)
def test_a_free_value_has_only_the_types_of_json(capability, typed, as_json):
    assert capability(NODE + typed).backend.workflow.nodes[0].input_json == f'{{"v":{as_json}}}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        "---\n# none\n---\nname: a\ndescription: |\n  订单\n  😀\n---\n",
        json.dumps({"name": "a", "description": "订单\n😀"}, indent="\t"),
    ],
    ids=["yaml", "json"],
)
def test_a_file_reads_the_same_however_it_is_saved(capability, text, newline, encoding):
    content = text.replace("\n", newline).encode(encoding)
    assert capability(content) == Capability(name="a", description="订单\n😀")


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_json_text_is_read_as_json_means_it(read, ensure_ascii):
    documents = [{"name": "a", "description": AWKWARD}, {"agent": "b"}]
    first, second = read(json.dumps(documents, ensure_ascii=ensure_ascii).encode())
    assert (first.capability.description, second.agent.name) == (AWKWARD, "b")


@pytest.mark.parametrize("text", ["", "# nothing", "---\n---\n", "[]"])
def test_blank_documents_are_left_out(read, text):
    assert read(text) == []


def test_own_fields_beat_merged_ones_and_earlier_merges_beat_later(read):
    *_, merged = read("""
        - &a {name: a, owner: first}
        - &b {name: b, owner: second, layer: l}
        - {name: c, <<: [*a, *b]}
    """)
    assert merged.capability == Capability(name="c", owner="first", layer="l")


def test_a_folder_gives_its_visible_manifests_in_order(tmp_path):
    for name in ("b.yml", "a.JSON", ".hidden.yaml", "notes.txt"):
        (tmp_path / name).write_text(json.dumps({"agent": name}))
    assert [source.document.agent.name for source in load([tmp_path])] == ["a.JSON", "b.yml"]
