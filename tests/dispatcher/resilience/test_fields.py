import pytest

from agent_reach.manifests import ManifestError
from agent_reach.rates import parse_rate
from tests.support.mesh import read_manifest


def test_rates_are_read_as_people_write_them():
    rates = {"50/s": (50, 1), "300 / Min": (300, 60), "10/5s": (10, 5), "9/2 hours": (9, 7200)}

    assert {text: parse_rate(text) for text in rates} == rates
    for text in ("0/s", "-1/s", "1.5/s", "5", "5/ms", "5/100ms", "5/0s", "5/month", "5/s\n"):
        assert parse_rate(text) is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("rate_limit: fast", "like 50/s"),
        ("concurrency: 0", "from 1"),
        ("concurrency: gpu", "io or cpu"),
        ("retry: {attempts: 0}", "from 1 to 20"),
        ("retry: {attempts: 21}", "from 1 to 20"),
        ("retry: {backoff_ms: -1}", "backoff_ms"),
        ("circuit_breaker: {failure_rate: 50}", "from 0.01 to 1"),
        ("circuit_breaker: {failure_rate: .nan}", "failure_rate"),
        ("circuit_breaker: {open_s: 0}", "open_s"),
        ("fallbacks: [a]", "its own fallback"),
        ("backend: {type: http, url: 'http://h/', nothing_done: [200]}", "300 to 599"),
        ("idempotency_key: [id]\nread_only: true", "for writes"),
        ("idempotency_key: [ordr]\ninput_schema: {order: string}", "did you mean 'order'"),
        ("verify: {capability: b, applied_if: 'result.('}", "applied_if"),
    ],
)
def test_a_field_that_cannot_work_is_refused_with_its_line(fields, cause):
    with pytest.raises(ManifestError, match=r"manifest\.yaml:2") as raised:
        read_manifest(f"capability: a\n{fields}\n")

    assert cause in str(raised.value)
