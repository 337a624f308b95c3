"""Instances on leases. A replica keeps nothing of them that is not in the store."""

from typing import Final

from agent_reach.codes import Code
from agent_reach.environment import Address
from agent_reach.errors import ReachError
from agent_reach.limits import MAX_ID_LENGTH, MIB
from agent_reach.manifests.checks import check_names
from agent_reach.v1.catalog_pb2 import INSTANCE_KIND_AGENT, Instance
from agent_reach.v1.registry_pb2 import RegisterInstanceRequest
from agent_reach_common.access import MESH, Caller
from agent_reach_registry.mirror import INSTANCES, POSITIONS, Mirror
from agent_reach_registry.stores.base import Item, Store, StoreError

_DEFAULT_LEASE_S: Final = 90
_MAX_LEASE_S: Final = 3600


def describe_instance(caller: Caller, request: RegisterInstanceRequest) -> Instance:
    kind = request.kind or INSTANCE_KIND_AGENT
    agent = request.agent or caller.name
    if (kind != INSTANCE_KIND_AGENT) != caller.is_service:
        raise ReachError(Code.DENIED, "The service token registers services, and keys agents.")
    if agent != caller.name:
        caller.require_admin(f"register an instance of {agent[:200]}")
        for problem in check_names("agent", [agent]):
            raise ReachError(Code.BAD_REQUEST, f"{problem.message}.")
    address = str(Address.parse(request.address))
    name = request.name or address
    if max(len(name), len(address)) > MAX_ID_LENGTH or not (name + address).isprintable():
        raise ReachError(Code.BAD_REQUEST, f"A name or address has up to {MAX_ID_LENGTH} letters.")
    if request.lease_s > _MAX_LEASE_S:
        raise ReachError(Code.BAD_REQUEST, f"lease_s is at most {_MAX_LEASE_S}.")
    lease_s = request.lease_s or _DEFAULT_LEASE_S
    return Instance(
        id=f"{agent}/{name}",
        kind=kind,
        agent=agent,
        address=address,
        lease_s=lease_s,
        private_ledger=request.private_ledger,
    )


class Instances:
    def __init__(self, store: Store, mirror: Mirror) -> None:
        self._store = store
        self._mirror = mirror

    async def put(self, instance: Instance) -> int:
        """Return the revision at which it appeared."""
        content = instance.SerializeToString()
        if len(content) > MIB:
            raise ReachError(Code.BAD_REQUEST, "One instance's list of capabilities is over 1 MiB.")
        lease = await self._store.grant(instance.lease_s)
        changes = {INSTANCES + instance.id: content, POSITIONS + instance.id: None}
        revision = await self._store.commit(changes, lease=lease)
        if revision is None:
            raise StoreError("a new lease ran out before it was used")
        return revision

    async def renew(self, caller: Caller, instance_id: str, position: int) -> None:
        item = await self._own(caller, instance_id)
        if item is None or not await self._store.renew(item.lease):
            raise ReachError(Code.NOT_FOUND, "The lease has run out. Register the instance again.")
        if caller.is_service and position != self._mirror.positions.get(instance_id):
            await self._store.commit({POSITIONS + instance_id: b"%d" % position}, lease=item.lease)

    async def remove(self, caller: Caller, instance_id: str) -> None:
        if item := await self._own(caller, instance_id):
            await self._store.revoke(item.lease)

    async def forget_services(self) -> None:
        items, _ = await self._store.scan(f"{INSTANCES}{MESH}/")
        for item in items:
            await self._store.revoke(item.lease)

    async def _own(self, caller: Caller, instance_id: str) -> Item | None:
        if not instance_id.startswith(f"{caller.name}/"):
            caller.require_admin("speak for another agent's instance")
        return await self._store.get(INSTANCES + instance_id[: 2 * MAX_ID_LENGTH])
