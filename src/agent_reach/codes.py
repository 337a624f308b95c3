"""How a call can end, and what it did to the world."""

from enum import StrEnum
from typing import Final


class Code(StrEnum):
    """How a call ended. Each member equals its name."""

    OK = "OK"
    ACCEPTED = "ACCEPTED"
    APPROVAL_REQUIRED = "APPROVAL_REQUIRED"
    REJECTED = "REJECTED"
    BAD_REQUEST = "BAD_REQUEST"
    UNAUTHENTICATED = "UNAUTHENTICATED"
    DENIED = "DENIED"
    NOT_FOUND = "NOT_FOUND"
    NO_ROUTE = "NO_ROUTE"
    AMBIGUOUS = "AMBIGUOUS"
    CONFLICT = "CONFLICT"
    IN_PROGRESS = "IN_PROGRESS"
    EXPIRED = "EXPIRED"
    HOP_LIMIT = "HOP_LIMIT"
    BUDGET_EXCEEDED = "BUDGET_EXCEEDED"
    RATE_LIMITED = "RATE_LIMITED"
    BACKPRESSURE = "BACKPRESSURE"
    CIRCUIT_OPEN = "CIRCUIT_OPEN"
    UNAVAILABLE = "UNAVAILABLE"
    CONNECTION_FAILED = "CONNECTION_FAILED"
    TIMEOUT = "TIMEOUT"
    AUTH_FAILED = "AUTH_FAILED"
    SERVER_ERROR = "SERVER_ERROR"
    BAD_RESPONSE = "BAD_RESPONSE"
    FAILED = "FAILED"
    OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN"


class Effect(StrEnum):
    """What a call did to the world. A read's effect is always NONE."""

    NONE = "NONE"
    APPLIED = "APPLIED"
    UNKNOWN = "UNKNOWN"


STATUS_CODES: Final = {
    Code.OK: 200,
    Code.ACCEPTED: 202,
    Code.APPROVAL_REQUIRED: 202,
    Code.REJECTED: 403,
    Code.BAD_REQUEST: 400,
    Code.UNAUTHENTICATED: 401,
    Code.DENIED: 403,
    Code.NOT_FOUND: 404,
    Code.NO_ROUTE: 404,
    Code.AMBIGUOUS: 422,
    Code.CONFLICT: 409,
    Code.IN_PROGRESS: 409,
    Code.EXPIRED: 410,
    Code.HOP_LIMIT: 508,
    Code.BUDGET_EXCEEDED: 429,
    Code.RATE_LIMITED: 429,
    Code.BACKPRESSURE: 503,
    Code.CIRCUIT_OPEN: 503,
    Code.UNAVAILABLE: 503,
    Code.CONNECTION_FAILED: 502,
    Code.TIMEOUT: 504,
    Code.AUTH_FAILED: 502,
    Code.SERVER_ERROR: 500,
    Code.BAD_RESPONSE: 502,
    Code.FAILED: 422,
    Code.OUTCOME_UNKNOWN: 504,
}

# Failures that may pass by themselves.
TRANSIENT: Final = frozenset(
    {
        Code.IN_PROGRESS,
        Code.RATE_LIMITED,
        Code.BACKPRESSURE,
        Code.CIRCUIT_OPEN,
        Code.UNAVAILABLE,
        Code.CONNECTION_FAILED,
        Code.TIMEOUT,
        Code.SERVER_ERROR,
    }
)
