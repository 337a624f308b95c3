"""What the stages share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent_reach.tasks import Tasks
from agent_reach.transport.peers import Peers
from agent_reach_common.replica import Replica
from agent_reach_dispatcher.metrics import Metrics
from agent_reach_dispatcher.targets import Targets
from agent_reach_dispatcher.traces.recorder import Recorder

if TYPE_CHECKING:
    from agent_reach.v1.router_pb2_grpc import RouterServiceAsyncStub


@dataclass(frozen=True, slots=True)
class Mesh:
    replica: Replica
    targets: Targets
    routers: Peers["RouterServiceAsyncStub"]
    metrics: Metrics
    traces: Recorder
    writes: Tasks  # those that were sent, and are seen to their end
