"""The registry as a process runs it."""

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach.tasks import Tasks
from agent_reach.v1.registry_pb2_grpc import add_RegistryServiceServicer_to_server
from agent_reach_common.access import MESH, Access, Caller
from agent_reach_common.hosting import Host, Service
from agent_reach_common.settings import Settings
from agent_reach_registry.instances import Instances
from agent_reach_registry.keys import ensure_first_admin
from agent_reach_registry.mirror import Mirror
from agent_reach_registry.servicer import RegistryServicer
from agent_reach_registry.stores.base import Store
from agent_reach_registry.stores.etcd import EtcdStore
from agent_reach_registry.stores.sqlite import SqliteStore


class Registry(Service):
    grpc_names = ("agent_reach.v1.RegistryService",)

    def __init__(self, host: Host) -> None:
        self._settings = settings = host.settings
        if settings.admin_token in ("", settings.service_token):
            message = "The admin token must be set, and differ from the service token."
            raise ReachError(Code.BAD_REQUEST, message)
        self._store = _open_store(settings)
        self._mirror = Mirror(self._store)
        self._instances = Instances(self._store, self._mirror)
        access = Access(self._mirror.snapshot, settings.service_token)
        self._servicer = RegistryServicer(self._mirror, self._instances, access)
        self._tasks = Tasks()
        add_RegistryServiceServicer_to_server(self._servicer, host.server)

    async def start(self) -> None:
        if self._settings.in_one_process:  # those of a process that was killed died with it
            await self._instances.forget_services()
        self._tasks.start(self._mirror.keep_following(self._admit_first_admin))
        await self._mirror.following.wait()

    async def drain(self) -> None:
        await self._tasks.finish()

    async def close(self) -> None:
        await self._store.close()

    async def _admit_first_admin(self) -> None:
        token = self._settings.admin_token
        await self._servicer.edit(Caller(MESH), lambda draft: ensure_first_admin(draft, token))


def _open_store(settings: Settings) -> Store:
    if settings.etcd_endpoints:
        return EtcdStore(settings)
    return SqliteStore(settings.data_dir / "catalog.db")


def create(host: Host) -> Service:
    return Registry(host)
