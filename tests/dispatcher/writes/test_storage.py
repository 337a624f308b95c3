import json

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from agent_reach_common.clock import now_ms
from agent_reach_dispatcher.ledger import upkeep
from agent_reach_dispatcher.ledger.identity import payload_hash
from agent_reach_dispatcher.tables import metadata
from tests.support.writes import ORDER, inbox_items, resolve

DAY_MS = 86_400_000
PAYLOADS = st.dictionaries(st.text(max_size=3), st.integers() | st.text(max_size=3), max_size=4)


async def test_the_migrated_schema_is_the_one_in_tables(database):
    def differences(connection):
        def is_ours(name, kind, _):
            return kind != "table" or name in metadata.tables

        context = MigrationContext.configure(connection, opts={"include_name": is_ours})
        return compare_metadata(context, metadata)

    assert await database.read(differences) == []


async def test_records_expire_but_nothing_unresolved_does(
    define, mesh, client, backend, database, monkeypatch
):
    refund, keyed = await define(), await define(idempotency_key=["order"])
    backend.answer_next(500, 500)
    calls = {
        "unknown": (refund, ORDER),
        "twin": (refund, ORDER),
        "resolved": (refund, {"order": "B"}),
        "plain": (refund, {"order": "C"}),
        "keyed": (keyed, ORDER),
    }
    for envelope_id, call in calls.items():
        await client.reach(*call, envelope_id=envelope_id)
    await resolve(mesh, "resolved", "APPLIED")

    async def kept_after(days):
        with monkeypatch.context() as patch:
            patch.setattr(upkeep, "now_ms", lambda: now_ms() + days * DAY_MS)
            await upkeep.Upkeep(database).delete_old()
        return {each for each in calls if (await client.result(each)).code != "NOT_FOUND"}

    assert await kept_after(6) == set(calls)
    assert await kept_after(8) == await kept_after(89) == {"unknown", "twin", "keyed"}
    assert await kept_after(91) == {"unknown", "twin"}
    assert [item.envelope_id for item in await inbox_items(mesh, closed_too=True)] == ["unknown"]


@given(PAYLOADS, PAYLOADS)
def test_payloads_hash_alike_exactly_when_they_mean_the_same(one, other):
    def hashed(payload, **spelling):
        return payload_hash(json.dumps(payload, **spelling).encode())

    assert hashed(one) == hashed(dict(reversed(one.items())), indent=2, ensure_ascii=False)
    assert (hashed(one) == hashed(other)) == (one == other)
