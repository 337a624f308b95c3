"""Dispatchers and databases that die, freeze or disagree."""

import asyncio
import signal

import asyncpg
import pytest

from tests.support.cluster import Cluster
from tests.support.registry import Wire, http_read, running_registry
from tests.support.waiting import eventually
from tests.support.writes import (
    ORDER,
    TOUCHY_BREAKER,
    define_write,
    held_write,
    inbox_items,
    outcome,
)


@pytest.fixture(scope="module")
async def running_pair(postgres, tmp_path_factory):
    url = await postgres.new_database()
    async with Cluster(tmp_path_factory.mktemp("pair"), database_url=url) as cluster:
        _, *dispatchers = await cluster.start("registry", "dispatcher", "dispatcher")
        yield await cluster.mesh(), *dispatchers


@pytest.fixture
async def pair(running_pair):
    """A mesh on PostgreSQL, a dispatcher to mistreat, and another."""
    yield running_pair
    _, victim, _ = running_pair
    victim.popen.send_signal(signal.SIGCONT)
    if victim.popen.poll() is not None:
        await victim.start()


def client_of(mesh, *dispatchers):
    return mesh.client(dispatcher_url=",".join(each.address for each in dispatchers))


async def test_with_the_ledger_down_writes_are_refused_and_reads_go_on(tmp_path, postgres, backend):
    async with Wire(postgres.port) as wire:
        url = (await postgres.new_database()).replace(postgres.address, wire.address)
        async with running_registry(tmp_path, "dispatcher", database_url=url) as mesh:
            client = await mesh.client()
            await mesh.apply([http_read("look", backend.url)])
            refund = await define_write(mesh, backend.url)
            failing = await define_write(
                mesh, backend.url, circuit_breaker=TOUCHY_BREAKER, fallbacks=[refund]
            )
            backend.answer_next(500)
            await client.reach(failing, ORDER, envelope_id="doubtful")
            in_flight, held = await held_write(backend, client.reach(refund, {"order": "B"}))

            wire.cut()
            held.release.set()
            assert (finished := await in_flight).ok
            fresh = await client.reach(refund, ORDER)
            chosen = await client.reach(refund, ORDER, envelope_id="chosen")
            fallen_back = await client.reach(failing, ORDER, envelope_id="doubtful")
            assert outcome(fresh) == ("UNAVAILABLE", "NONE")
            assert outcome(chosen) == outcome(fallen_back) == ("UNAVAILABLE", "UNKNOWN")
            assert len(backend.seen) == 2
            assert (await client.reach("look")).ok

            wire.mend()
            assert (await client.reach(refund, ORDER, envelope_id="chosen")).ok
            assert (await client.result(finished.envelope_id, wait_s=20)).ok


async def test_a_repeat_that_loses_the_ledger_while_it_waits_stays_in_doubt_and_keeps_its_id(
    tmp_path, postgres, backend
):
    async with Wire(postgres.port) as wire:
        url = (await postgres.new_database()).replace(postgres.address, wire.address)
        async with running_registry(tmp_path, "dispatcher", database_url=url) as mesh:
            client = await mesh.client()
            refund = await define_write(mesh, backend.url, idempotency_key=["order"])
            first, held = await held_write(backend, client.reach(refund, ORDER))
            repeat = asyncio.create_task(client.reach(refund, ORDER))
            connection = await asyncpg.connect(url)
            await eventually(lambda: connection.fetchval("SELECT count(*) = 2 FROM claims"))
            await client.reach(refund, {"order": "B"})  # by now the repeat is waiting
            await connection.close()

            wire.cut()
            result = await repeat
            wire.mend()
            held.release.set()

            assert outcome(result) == ("UNAVAILABLE", "UNKNOWN")
            again = await client.reach(refund, ORDER, envelope_id=result.envelope_id)
            assert again.envelope_id == (await first).envelope_id


async def test_the_sdk_sends_again_when_its_dispatcher_is_killed_but_the_backend_sees_one(
    pair, backend
):
    mesh, victim, survivor = pair
    refund = await define_write(mesh, backend.url)
    client = await client_of(mesh, victim, survivor)
    survivor.popen.send_signal(signal.SIGSTOP)  # so that the call can only go to the victim
    try:
        call, _ = await held_write(backend, client.reach(refund, ORDER, timeout_s=2))
    finally:
        survivor.popen.send_signal(signal.SIGCONT)

    await victim.stop()
    first = await call
    twin = await client.reach(refund, ORDER)

    assert outcome(first) == ("IN_PROGRESS", "UNKNOWN")
    assert (twin.code, twin.envelope_id) == ("OUTCOME_UNKNOWN", first.envelope_id)
    assert [item.envelope_id for item in await inbox_items(mesh, refund)] == [first.envelope_id]
    assert len(backend.seen) == 1


async def test_a_dispatcher_frozen_past_its_lease_reports_what_it_learns_on_waking(pair, backend):
    mesh, victim, survivor = pair
    refund = await define_write(mesh, backend.url, timeout_ms=60_000)
    frozen, awake = await client_of(mesh, victim), await client_of(mesh, survivor)
    call, held = await held_write(backend, frozen.reach(refund, ORDER, envelope_id="frozen"))

    victim.popen.send_signal(signal.SIGSTOP)
    held.release.set()
    meanwhile = await awake.reach(refund, ORDER, envelope_id="frozen")
    victim.popen.send_signal(signal.SIGCONT)

    assert meanwhile.code == "OUTCOME_UNKNOWN"
    assert (await call).data == (await awake.result("frozen", wait_s=20)).data == ORDER
    assert not await inbox_items(mesh, refund)
    assert len(backend.seen) == 1


@pytest.mark.parametrize("refused_by", ["backend", "breaker"])
async def test_a_write_that_lay_unread_is_not_sent_once_its_resend_was_told_nothing_happened(
    refused_by, pair, backend
):
    mesh, victim, survivor = pair
    refund = await define_write(mesh, backend.url, circuit_breaker=TOUCHY_BREAKER)
    frozen, awake = await client_of(mesh, victim), await client_of(mesh, survivor)
    await frozen.reach(refund, {"order": "warming"})
    if refused_by == "breaker":
        backend.answer_next(500)
        await awake.reach(refund, {"order": "breaking"})
    else:
        backend.answer_next(429)

    victim.popen.send_signal(signal.SIGSTOP)
    unread = asyncio.create_task(frozen.reach(refund, ORDER, envelope_id=refund))
    await asyncio.wait([unread], timeout=1.5)
    assert (await awake.reach(refund, ORDER, envelope_id=refund)).effect == "NONE"
    victim.popen.send_signal(signal.SIGCONT)

    assert (await unread).effect == "NONE"
    assert len(backend.seen) == 2


async def test_on_sqlite_a_restart_sends_nothing_twice_and_a_second_file_stops_writes(
    tmp_path, backend
):
    async with Cluster(tmp_path) as cluster:
        _, dispatcher = await cluster.start("registry", "dispatcher")
        mesh = await cluster.mesh()
        await mesh.apply([http_read("look", backend.url)])
        refund = await define_write(mesh, backend.url)
        client = await client_of(mesh, dispatcher)
        call, _ = await held_write(backend, client.reach(refund, ORDER, envelope_id="lost"))

        await dispatcher.stop()
        call.cancel()
        await dispatcher.start()
        twin = await client.reach(refund, ORDER)

        assert (twin.code, twin.envelope_id, len(backend.seen)) == ("OUTCOME_UNKNOWN", "lost", 1)

        rival = await client_of(mesh, *await cluster.start("dispatcher"))

        async def is_refused():
            return "one ledger" in ((await client.reach(refund, ORDER)).error or "")

        await eventually(is_refused)
        assert outcome(await rival.reach(refund, ORDER)) == ("UNAVAILABLE", "NONE")
        assert (await rival.reach(refund, ORDER, envelope_id="lost")).effect == "UNKNOWN"
        assert len(backend.seen) == 1
        assert (await rival.reach("look")).ok
