import asyncio
import sys
from contextlib import asynccontextmanager

import filelock
import psutil
import pytest

from agent_reach import ReachError
from agent_reach_common.dev import dev_mesh
from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router import engine
from agent_reach_router.encoding.layout import export_dir
from tests.router.catalogs import WEATHER, router_in
from tests.support.mesh import Mesh, run_program
from tests.support.waiting import eventually


@pytest.fixture
def real_export():
    return export_dir(DEFAULT_MODEL)


@pytest.fixture
def model(real_export, tmp_path, monkeypatch):
    """A folder with no model in it, and an empty cache."""
    monkeypatch.setattr("agent_reach_router.encoding.layout.cache_dir", lambda: tmp_path / "cache")
    (tmp_path / "model").mkdir()
    return str(tmp_path / "model")


@pytest.fixture
def export_lock(model):
    """Held, as by another router that is fetching the same model."""
    with filelock.FileLock(export_dir(model).with_suffix(".lock")) as lock:
        yield lock


@pytest.fixture
def start(model, tmp_path, backend):
    @asynccontextmanager
    async def started():
        async with dev_mesh(tmp_path / "m", model=model) as dev, Mesh(dev.url, dev.token) as mesh:
            await mesh.apply([WEATHER | {"backend": {"type": "http", "url": backend.url}}])
            yield await mesh.client()

    return started


def exporters():
    children = [each for each in psutil.Process().children() if each.status() != "zombie"]
    return [each for each in children if "encoding.exporter" in " ".join(each.cmdline())]


async def test_the_router_never_imports_torch():
    check = "import sys, agent_reach_router.service; sys.exit('torch' in sys.modules)"

    assert (await run_program(sys.executable, "-c", check)).exit_code == 0


async def test_without_the_model_a_route_says_why_and_calls_by_name_work(start, model):
    async with start() as client:
        with pytest.raises(ReachError, match=r"could not be loaded: .+ Calls by name") as refusal:
            await client.route("weather in Paris")

        assert refusal.value.code == "UNAVAILABLE"
        assert (await client.reach("weather.forecast", {})).ok
    assert not export_dir(model).exists()


async def test_a_route_waits_for_the_download_while_calls_by_name_work(
    start, model, export_lock, real_export
):
    async with start() as client:
        routing = asyncio.create_task(client.route("weather forecast for Paris"))
        assert (await client.reach("weather.forecast", {})).ok
        assert not routing.done()

        export_dir(model).symlink_to(real_export)
        export_lock.release()

        assert (await routing).decision == "MATCH"


async def test_a_failed_load_is_tried_again(start, model, real_export, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_FIRST_RETRY_S", 0.3)
    (tmp_path / "cache").write_text("a file, where the cache should be")

    async with start() as client:
        with pytest.raises(ReachError, match="Not a directory"):
            await client.route("weather in Paris")
        (tmp_path / "whole" / "encoders").mkdir(parents=True)
        (tmp_path / "whole" / "encoders" / export_dir(model).name).symlink_to(real_export)
        (tmp_path / "cache").unlink()
        (tmp_path / "whole").rename(tmp_path / "cache")

        async def answered():
            try:
                return await client.route("weather forecast for Paris")
            except ReachError:
                return None

        assert (await eventually(answered)).decision == "MATCH"


async def test_routing_works_when_only_the_english_encoder_cannot_be_had(tmp_path, caplog):
    (damaged := export_dir(str(tmp_path / "english"))).mkdir(parents=True)

    async with router_in(tmp_path, model=f"{DEFAULT_MODEL},{tmp_path / 'english'}") as mesh:
        await mesh.apply([WEATHER])
        client = await mesh.client()

        assert (await client.route("weather forecast for Paris")).decision == "MATCH"
        assert (await client.route("tell me a joke")).decision == "NO_ROUTE"
    assert "goes on with one encoder" in caplog.text
    assert not damaged.exists()


async def test_a_damaged_export_is_discarded(start, model):
    export_dir(model).mkdir(parents=True)

    async with start() as client:
        with pytest.raises(ReachError, match="unreadable"):
            await client.route("weather in Paris")

    assert not export_dir(model).exists()


async def test_stopping_the_router_ends_its_download(start, export_lock):
    async with start():
        [exporter] = await eventually(exporters)

    assert not exporter.is_running()
