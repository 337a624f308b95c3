import asyncio

import pytest

from agent_reach import jsontext
from agent_reach.v1.envelope_pb2 import SENDING_FIRST, Envelope
from tests.support.writes import ORDER, TOUCHY_BREAKER, held_write, outcome


@pytest.fixture
def send(client, envelope_id):
    def send(name, payload=ORDER, **options):
        return client.reach(name, payload, envelope_id=envelope_id, **options)

    return send


async def test_the_same_id_gets_the_first_result_however_the_payload_is_spelt(
    send, define, backend
):
    refund = await define()

    first = await send(refund)
    again = await send(refund, {"amount": 10.0, "order": "A-17"})

    assert outcome(again) == ("OK", "APPLIED")
    assert (again.data, again.trace_id) == (ORDER, first.trace_id)
    assert len(backend.seen) == 1


async def test_the_first_result_outlives_its_capability(send, define, mesh, backend):
    refund = await define(version="1")
    await send(refund)

    await define(name=refund, version="2", input_schema={"type": "object", "required": ["iban"]})
    changed = await send(refund)
    await mesh.delete(refund)
    deleted = await send(refund)

    assert [(each.data, each.version) for each in (changed, deleted)] == [(ORDER, "1")] * 2
    assert len(backend.seen) == 1


async def test_the_first_result_is_given_while_the_breaker_is_open(send, define, client, backend):
    refund = await define(circuit_breaker=TOUCHY_BREAKER)
    await send(refund)
    backend.answer_next(500)
    await client.reach(refund, {"order": "B"})

    assert outcome(await client.reach(refund, {"order": "C"})) == ("CIRCUIT_OPEN", "NONE")
    assert (await send(refund)).data == ORDER


async def test_many_sendings_of_one_id_at_once_are_one_write(send, define, backend):
    refund = await define()

    results = await asyncio.gather(*(send(refund) for _ in range(15)))

    assert [result.data for result in results] == [ORDER] * 15
    assert len(backend.seen) == 1


async def test_a_write_in_flight_is_waited_for_up_to_the_deadline(
    send, define, client, backend, envelope_id
):
    refund = await define()
    first, held = await held_write(backend, send(refund))
    joining = asyncio.gather(first, send(refund), client.result(envelope_id, wait_s=20))

    impatient = await send(refund, timeout_s=0.5)
    asked = await client.result(envelope_id)
    held.release.set()

    assert outcome(impatient) == outcome(asked) == ("IN_PROGRESS", "UNKNOWN")
    assert [result.data for result in await joining] == [ORDER] * 3
    assert len(backend.seen) == 1


async def test_a_try_that_did_nothing_runs_again_with_the_same_key(send, define, backend):
    refund = await define()
    backend.answer_next(429)

    assert outcome(await send(refund)) == ("RATE_LIMITED", "NONE")
    assert (await send(refund)).ok
    assert (await send(refund)).ok
    first_key, second_key = (seen.headers["idempotency-key"] for seen in backend.seen)
    assert first_key == second_key


async def test_a_first_sending_that_arrives_after_its_resend_did_nothing_is_not_run(
    send, define, client, backend, envelope_id
):
    refund = await define()
    backend.answer_next(429)
    assert (await send(refund)).effect == "NONE"

    straggler = Envelope(
        envelope_id=envelope_id,
        target_capability=refund,
        payload=jsontext.encode(ORDER),
        sending=SENDING_FIRST,
    )
    await client.services.call(straggler, float("inf"))

    assert len(backend.seen) == 1


async def test_the_same_id_for_another_call_is_a_conflict(send, define, backend):
    refund, other = await define(), await define()
    await send(refund)

    assert outcome(await send(refund, {"order": "B"})) == ("CONFLICT", "NONE")
    assert outcome(await send(other)) == ("CONFLICT", "NONE")
    assert len(backend.seen) == 1


async def test_two_callers_with_one_id_make_two_calls(
    send, define, other_client, backend, envelope_id
):
    refund = await define()
    await send(refund)

    assert (await other_client.result(envelope_id)).code == "NOT_FOUND"
    theirs = await other_client.reach(refund, {"order": "B"}, envelope_id=envelope_id)

    assert (theirs.data, (await send(refund)).data) == ({"order": "B"}, ORDER)
    assert len({seen.headers["idempotency-key"] for seen in backend.seen}) == 2
