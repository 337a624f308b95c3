import pytest

from agent_reach.errors import ReachError
from agent_reach_registry.stores.base import Item, StoreError
from agent_reach_registry.stores.sqlite import SqliteStore


async def test_keys_and_leases_outlive_a_restart_but_history_does_not(tmp_path):
    store = SqliteStore(tmp_path / "catalog.db")
    lease = await store.grant(60)
    revision = await store.commit({"x": b"1"}, lease=lease)
    await store.close()

    store = SqliteStore(tmp_path / "catalog.db")

    assert await store.get("x") == Item("x", b"1", revision, lease)
    assert await store.renew(lease)
    with pytest.raises(StoreError, match="compacted"):
        await anext(store.watch("", revision - 1))
    await store.close()


async def test_a_second_registry_on_one_file_is_refused(tmp_path):
    first = SqliteStore(tmp_path / "catalog.db")

    with pytest.raises(ReachError, match="Replicas need --etcd-endpoints"):
        SqliteStore(tmp_path / "catalog.db")

    assert await first.commit({"x": b"1"})
    await first.close()
