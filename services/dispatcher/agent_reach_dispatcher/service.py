"""The dispatcher as a process runs it."""

from contextlib import suppress

from agent_reach.errors import ReachError
from agent_reach.tasks import Tasks
from agent_reach.transport.peers import Peers
from agent_reach.v1.catalog_pb2 import INSTANCE_KIND_ROUTER, Entry
from agent_reach.v1.dispatcher_pb2_grpc import add_DispatcherServiceServicer_to_server
from agent_reach.v1.router_pb2_grpc import RouterServiceStub
from agent_reach_common.chores import HOURLY, repeat
from agent_reach_common.hosting import DRAIN_S, Host, Service
from agent_reach_common.replica import Replica
from agent_reach_common.snapshot import split_key
from agent_reach_common.sql import open_database
from agent_reach_dispatcher.backends import Backends
from agent_reach_dispatcher.mesh import Mesh
from agent_reach_dispatcher.metrics import Labels, Metrics
from agent_reach_dispatcher.pipeline import chain_for
from agent_reach_dispatcher.servicer import DispatcherServicer
from agent_reach_dispatcher.tables import MIGRATIONS
from agent_reach_dispatcher.targets import Targets
from agent_reach_dispatcher.traces.recorder import WRITE_INTERVAL_S, Recorder
from agent_reach_dispatcher.traces.store import TraceStore


class Dispatcher(Service):
    grpc_names = ("agent_reach.v1.DispatcherService",)

    def __init__(self, host: Host) -> None:
        replica = Replica("dispatcher", host.settings, host.address, self._follow)
        metrics = Metrics(lambda: replica.snapshot_age_s)
        host.metrics.register(metrics)
        self._database = open_database("dispatcher", host.settings, MIGRATIONS)
        self._backends = Backends(replica)
        self._chores = Tasks()
        self._mesh = Mesh(
            replica=replica,
            targets=Targets(replica.snapshot, self._backends, chain_for),
            routers=Peers("router", RouterServiceStub, host.settings.service_token),
            metrics=metrics,
            traces=Recorder(TraceStore(self._database), metrics),
            writes=Tasks(),
        )
        self._servicer = DispatcherServicer(self._mesh)
        add_DispatcherServiceServicer_to_server(self._servicer, host.server)

    async def start(self) -> None:
        mesh = self._mesh
        await self._database.prepare()
        self._chores.start(repeat("Writing traces", mesh.traces.flush, WRITE_INTERVAL_S))
        self._chores.start(repeat("Deleting old traces", mesh.traces.delete_old, HOURLY))
        await mesh.replica.load()
        await mesh.replica.announce()

    async def drain(self) -> None:
        await self._mesh.replica.withdraw()
        self._servicer.streams.drain()

    async def close(self) -> None:
        mesh = self._mesh
        await mesh.writes.finish(DRAIN_S)
        await self._chores.finish()
        with suppress(ReachError):
            await mesh.traces.flush()
        await mesh.replica.close()
        await mesh.routers.close()
        await self._backends.close()
        await self._database.close()

    async def _follow(self, changed: list[Entry]) -> None:
        mesh = self._mesh
        await mesh.targets.update(changed)
        mesh.routers.addresses = mesh.replica.snapshot.addresses(INSTANCE_KIND_ROUTER)
        mesh.metrics.forget(self._is_current, {split_key(entry.key)[1] for entry in changed})

    def _is_current(self, labels: Labels) -> bool:
        choices = self._mesh.targets.by_name.get(labels[0])
        return bool(choices and any(target.labels == labels for target in choices.all()))


def create(host: Host) -> Service:
    return Dispatcher(host)
