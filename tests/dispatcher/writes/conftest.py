import secrets
from functools import partial

import pytest

from agent_reach_common.hosting import hosted
from agent_reach_common.sql import open_database
from agent_reach_dispatcher.tables import MIGRATIONS
from tests.support.mesh import Mesh
from tests.support.registry import settings_for
from tests.support.writes import define_write


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
async def settings(request, postgres, tmp_path_factory):
    url = await postgres.new_database() if request.param == "postgresql" else ""
    return settings_for(tmp_path_factory.mktemp("mesh"), database_url=url, in_one_process=True)


@pytest.fixture(scope="module")
async def address(settings):
    async with hosted(("registry", "dispatcher", "orchestrator"), settings) as running:
        yield running.address


@pytest.fixture
async def mesh(address, settings):
    """A module's tests share its catalog and its ledger."""
    async with Mesh(address, settings.admin_token) as mesh:
        yield mesh


@pytest.fixture
async def database(settings):
    database = open_database("dispatcher", settings, MIGRATIONS)
    yield database
    await database.close()


@pytest.fixture
def define(mesh, backend):
    return partial(define_write, mesh, f"{backend.url}/refunds")


@pytest.fixture
def envelope_id():
    return f"e-{secrets.token_hex(4)}"


@pytest.fixture
async def other_client(mesh):
    return await mesh.client(await mesh.key("other", roles=["clerk"]))
