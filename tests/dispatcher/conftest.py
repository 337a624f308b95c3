import pytest

from tests.support.rig import running_rig


@pytest.fixture
async def rig(tmp_path, backend):
    async with running_rig(tmp_path / "rig", backend) as rig:
        yield rig
