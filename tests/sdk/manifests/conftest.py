from textwrap import dedent

import pytest

from agent_reach.manifests import ManifestError, load


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """The documents in this text or these bytes, saved as m.yaml."""
    path = tmp_path_factory.mktemp("manifests") / "m.yaml"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return [source.document for source in load([path])]

    return read


@pytest.fixture(scope="session")
def capability(read):
    def capability(content):
        (document,) = read(content)
        return document.capability

    return capability


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(content):
        with pytest.raises(ManifestError) as refused:
            read(content)
        return refused.value.message

    return refusal
