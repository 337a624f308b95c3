import pytest

from agent_reach.evaluation.labelled import read_labelled
from agent_reach.manifests import ManifestError

MEANT = [("where, exactly?", "order.query"), ("查库存", None)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,expected\n"where, exactly?",order.query\n查库存,\n'),
        (
            "a.csv",
            "\ufeffJune\r\n\r\nExpected; Text\r\norder.query ;where, exactly?\r\n;\r\n;查库存",
        ),
        ("a.TSV", "note\ttext\texpected\nx\twhere, exactly?\torder.query\n\t查库存\n"),
        (
            "a.jsonl",
            '\ufeff{"text": "where, exactly?", "expected": "order.query"}\r\n\r\n'
            '{"text": "查库存", "expected": null}',
        ),
        (
            "a.yaml",
            "- text: where, exactly?\n  expected: order.query\n- text: 查库存\n  expected:\n",
        ),
    ],
)
def test_a_file_means_the_same_however_it_is_saved(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode())

    assert [request[:2] for request in read_labelled(path)] == MEANT


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"question,tool\nhi,a", "header row"),
        ("a.csv", b"text,expected\nhi, you,a", "a.csv:2: more cells"),
        ("a.csv", b'text,expected\n"hi,a\nho,b\n', "not a table"),
        ("a.csv", "text,expected\n查库存,a".encode("gbk"), "UTF-8"),
        ("a.jsonl", b'{"text": "hi"}', "a.jsonl:1: a request needs `expected`"),
        ("a.jsonl", b'\n{"text": ', "a.jsonl:2: the line is not valid JSON"),
        ("a.yaml", b"", "no request"),
    ],
)
def test_a_file_that_is_unclear_is_refused_with_its_line(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)

    with pytest.raises(ManifestError, match=cause):
        read_labelled(path)
