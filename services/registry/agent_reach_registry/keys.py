"""API keys. The catalog holds only a hash of each token."""

import secrets
from typing import Final

from agent_reach.v1.catalog_pb2 import ApiKey
from agent_reach.v1.document_pb2 import Agent
from agent_reach.v1.registry_pb2 import CreateKeyResponse
from agent_reach_common.access import ADMIN, Access, token_digest
from agent_reach_registry.draft import Draft, not_found

_FIRST_KEY_ID: Final = "first"


def create_key(draft: Draft, access: Access, agent: str) -> CreateKeyResponse:
    """The answer is kept as a receipt, so it holds the token's seed: see `token_from`."""
    draft.caller.require_admin("create keys")
    if draft.get("agent", agent) is None:
        error = not_found("agent", agent)
        error.message += " Apply a document that opens with `agent: NAME` first."
        raise error
    seed, key_id = secrets.token_hex(32), secrets.token_hex(6)
    _put_key(draft, key_id, agent, token_from(access, seed))
    return CreateKeyResponse(id=key_id, agent=agent, token=seed)


def token_from(access: Access, seed: str) -> str:
    """It takes the service token too, which the store never sees."""
    return f"ar_{access.derive_secret('key', seed)}"


def ensure_first_admin(draft: Draft, token: str) -> None:
    """Make the configured token an admin's key, in place of the one configured before."""
    if draft.get("agent", ADMIN) is None:
        draft.put("agent", ADMIN, Agent(name=ADMIN, roles=[ADMIN]))
    if draft.get("api_key", token_digest(token)) is None:
        for digest, key in draft.before.api_keys.items():
            if key.id == _FIRST_KEY_ID:
                draft.put("api_key", digest, None)
        _put_key(draft, _FIRST_KEY_ID, ADMIN, token)


def _put_key(draft: Draft, key_id: str, agent: str, token: str) -> None:
    key = ApiKey(id=key_id, agent=agent, created_at_ms=draft.now_ms)
    draft.put("api_key", token_digest(token), key)
