from pathlib import Path

import pytest
import yaml

from agent_reach_common.dev import dev_mesh
from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.encoding.encoder import Encoder
from agent_reach_router.encoding.loading import load_encoder
from agent_reach_router.ranking.analysis import Analyser
from agent_reach_router.ranking.resources import WordLists
from tests.support.mesh import Mesh


@pytest.fixture(scope="session", autouse=True)
async def encoders():
    """With a cold cache, this is where the model is fetched."""
    return await load_encoder(DEFAULT_MODEL)


@pytest.fixture(scope="session")
async def desk(tmp_path_factory, encoders):
    """An admin's client on a mesh that holds desk.yaml. It is shared, so change nothing."""
    documents = list(yaml.safe_load_all(Path(__file__).with_name("desk.yaml").read_bytes()))
    async with dev_mesh(tmp_path_factory.mktemp("desk")) as dev, Mesh(dev.url, dev.token) as mesh:
        await mesh.apply(documents)
        yield await mesh.client()


@pytest.fixture(scope="session")
def analyser(encoders):
    return Analyser(encoders, WordLists.load())


@pytest.fixture
def encoded(encoders, monkeypatch):
    """The texts that the main encoder is given to index."""
    texts = []

    def documents(given):
        texts.extend(given)
        return Encoder.documents(encoders.main, given)

    monkeypatch.setattr(encoders.main, "documents", documents)
    return texts
