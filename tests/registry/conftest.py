import pytest

from agent_reach_registry.stores.etcd import EtcdStore
from agent_reach_registry.stores.sqlite import SqliteStore
from tests.support.registry import in_etcd, running_registry, settings_for


@pytest.fixture(params=["etcd", "sqlite"])
async def store(request, etcd, tmp_path):
    if request.param == "etcd":
        store = EtcdStore(settings_for(tmp_path, **in_etcd(etcd.url)))
    else:
        store = SqliteStore(tmp_path / "catalog.db")
    yield store
    await store.close()


@pytest.fixture
async def mesh(tmp_path, etcd):
    """A registry on real etcd, and a dispatcher."""
    async with running_registry(tmp_path, "dispatcher", **in_etcd(etcd.url)) as mesh:
        yield mesh
