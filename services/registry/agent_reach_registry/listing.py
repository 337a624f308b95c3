"""Reading the catalog, a page at a time, as one caller may see it."""

from collections.abc import Callable, Iterable
from typing import Final, TypeVar

from google.protobuf.message import Message

from agent_reach.codes import Code
from agent_reach.descriptors import backend_type, primary
from agent_reach.errors import ReachError
from agent_reach.limits import MAX_BATCH_BYTES
from agent_reach.v1 import registry_pb2
from agent_reach.v1.catalog_pb2 import Feedback, Instance
from agent_reach.v1.document_pb2 import Document
from agent_reach_common import paging
from agent_reach_common.access import Caller
from agent_reach_common.snapshot import Snapshot
from agent_reach_registry.feedback import may_teach, names_for

M = TypeVar("M", bound=Message)

_STORED_KINDS: Final = {
    "capability": "capability",
    "workflow": "capability",
    "agent": "agent",
    "connection": "connection",
}


def stored_kind(kind: str) -> str:
    if kind not in _STORED_KINDS:
        raise ReachError(Code.BAD_REQUEST, f"The kinds are {', '.join(_STORED_KINDS)}.")
    return _STORED_KINDS[kind]


def list_documents(
    snapshot: Snapshot, caller: Caller, request: registry_pb2.ListDocumentsRequest
) -> registry_pb2.ListDocumentsResponse:
    kind = stored_kind(request.kind or "capability")

    def visible(name: str) -> Document | None:
        value = getattr(snapshot.entries[f"{kind}/{name}"], kind)
        if kind != "capability":
            is_itself = kind == "agent" and name == caller.name
            return Document(**{kind: value}) if caller.is_admin or is_itself else None
        capability = primary(value).capability
        is_wanted = request.kind != "workflow" or backend_type(capability) == "workflow"
        return (
            Document(capability=capability) if is_wanted and caller.may_call(capability) else None
        )

    names = snapshot.tables[kind].keys()
    documents, token = _page(names & {request.name} if request.name else names, visible, request)
    listed = (getattr(document, kind).name for document in documents)
    disabled = [name for name in listed if _is_disabled(snapshot, kind, name)]
    return registry_pb2.ListDocumentsResponse(
        documents=documents, next_page_token=token, disabled=disabled
    )


def list_instances(
    snapshot: Snapshot, caller: Caller, request: registry_pb2.ListInstancesRequest
) -> registry_pb2.ListInstancesResponse:
    def visible(name: str) -> Instance | None:
        instance = snapshot.instances[name]
        return instance if caller.is_admin or instance.agent == caller.name else None

    instances, token = _page(snapshot.instances, visible, request)
    return registry_pb2.ListInstancesResponse(instances=instances, next_page_token=token)


def list_feedback(
    snapshot: Snapshot, caller: Caller, request: registry_pb2.ListFeedbackRequest
) -> registry_pb2.ListFeedbackResponse:
    def visible(name: str) -> Feedback | None:
        found = snapshot.feedback[name]
        return found if may_teach(snapshot, caller, found.capability) else None

    names = names_for(snapshot, request.capability) if request.capability else snapshot.feedback
    feedback, token = _page(names, visible, request)
    return registry_pb2.ListFeedbackResponse(feedback=feedback, next_page_token=token)


def _is_disabled(snapshot: Snapshot, kind: str, name: str) -> bool:
    if kind == "capability":
        return snapshot.capabilities[name].disabled
    return kind == "agent" and name in snapshot.disabled_agents


def _page(
    names: Iterable[str],
    visible: Callable[[str], M | None],
    request: paging.Request,
) -> tuple[list[M], str]:
    last = paging.read_token(request.page_token, str) or ""
    items: list[M] = []
    size_bytes = 0
    for name in sorted(name for name in names if name > last):
        if (item := visible(name)) is not None:
            size_bytes += item.ByteSize()
            is_full = len(items) == paging.page_size(request.page_size)
            if is_full or (items and size_bytes > MAX_BATCH_BYTES):
                return items, paging.write_token(last)
            items.append(item)
            last = name
    return items, ""
