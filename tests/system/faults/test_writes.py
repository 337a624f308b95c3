"""Set FAULT_SEEDS, such as "2 3 4", to try others."""

import os
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.system.faults.backends import FAULTS, http_backend
from tests.system.faults.checker import violations
from tests.system.faults.trial import run_trial

WITHOUT_CLAIMS = [sys.executable, Path(__file__).with_name("without_claims.py")]


@pytest.mark.parametrize("seed", os.environ.get("FAULT_SEEDS", "1").split())
async def test_no_write_happens_twice_whatever_breaks(seed, tmp_path):
    history = await run_trial(tmp_path, http_backend, seed=seed, writes=2000, faulty=True)

    codes = Counter(write.recorded.code for write in history.writes)
    print(codes)
    assert violations(history) == {}, tmp_path / "history.json"
    assert codes["OK"] > len(history.writes) / 2
    assert {fault for write in history.writes for fault in write.backend_faults} == set(FAULTS)
    assert len(history.outages) == 3


async def test_without_faults_nothing_is_unknown(tmp_path):
    history = await run_trial(tmp_path, http_backend, seed=1, writes=500, faulty=False)

    assert violations(history) == {}
    assert not history.inbox
    assert {each.code for write in history.writes for each in write.sendings} <= {"OK", "HUNG_UP"}


async def test_the_checker_fails_a_mesh_without_claims(tmp_path):
    history = await run_trial(
        tmp_path, http_backend, seed=1, writes=100, faulty=False, command=WITHOUT_CLAIMS
    )

    assert "applied twice" in violations(history)
