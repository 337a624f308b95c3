"""Page sizes and tokens. A token says where to go on, and grants nothing."""

import base64
from typing import Annotated, Final, NamedTuple, Protocol, TypeVar

import msgspec

from agent_reach.codes import Code
from agent_reach.errors import ReachError

T = TypeVar("T")
Number = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Request(Protocol):
    page_size: int
    page_token: str


class Place(NamedTuple):
    """A row, and a position within it."""

    row: Number
    within: Number = 0


_DEFAULT_PAGE_SIZE: Final = 100
_MAX_PAGE_SIZE: Final = 1000


def page_size(requested: int) -> int:
    return min(requested or _DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE)


def write_token(place: object) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(place)).decode()


def read_token(token: str, shape: type[T]) -> T | None:
    if not token:
        return None
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(token), type=shape)
    except (ValueError, msgspec.DecodeError):
        raise ReachError(Code.BAD_REQUEST, "page_token is not one that this list gave.") from None
