import os
import time

import pytest

from agent_reach.v1.document_pb2 import Agent
from agent_reach_common.snapshot import Snapshot, entry_of
from agent_reach_common.snapshot_file import SnapshotFile

BOT = entry_of("agent", "bot", Agent(name="bot"))


async def save(file, *, changed):
    snapshot = Snapshot()
    snapshot.update([BOT])
    file.save_soon("store-1", snapshot.entries.packed, changed=changed)
    await file.save()


def test_an_update_reports_only_what_changed():
    snapshot = Snapshot()
    removal = entry_of("agent", "bot")

    assert snapshot.update([BOT, BOT, entry_of("agent", "absent")]) == [BOT]
    assert snapshot.agents == {"bot": BOT.agent}
    assert snapshot.update([removal, entry_of("kind_of_a_newer_registry", "x")]) == [removal]
    assert snapshot.agents == snapshot.entries == {}


async def test_a_saved_snapshot_is_private_and_knows_when_it_was_last_confirmed(tmp_path):
    path = tmp_path / "snapshot"
    file = SnapshotFile(path)
    await save(file, changed=True)
    os.utime(path, (0, 1000))

    await file.save(confirmed=False)
    content, confirmed_at = SnapshotFile(path).load()
    assert (content.store_id, list(content.entries), confirmed_at) == ("store-1", [BOT], 1000)
    assert path.stat().st_mode & 0o777 == 0o600

    await save(file, changed=False)
    assert file.load()[1] == pytest.approx(time.time(), abs=60)


async def test_a_deleted_file_is_written_again_at_the_next_confirmation(tmp_path):
    file = SnapshotFile(tmp_path / "snapshot")
    await save(file, changed=True)
    (tmp_path / "snapshot").unlink()

    await save(file, changed=False)

    assert list(file.load()[0].entries) == [BOT]


async def test_a_save_that_failed_is_made_up_for(tmp_path, caplog):
    (tmp_path / "folder").write_text("in the way")
    file = SnapshotFile(tmp_path / "folder" / "snapshot")
    await save(file, changed=True)
    assert "was not saved" in caplog.text
    (tmp_path / "folder").unlink()

    await save(file, changed=False)

    assert list(file.load()[0].entries) == [BOT]


def test_a_missing_or_damaged_file_gives_no_snapshot(tmp_path):
    file = SnapshotFile(tmp_path / "snapshot")
    assert file.load() is None

    (tmp_path / "snapshot").write_bytes(b"\xff\xff\xff")
    assert file.load() is None
