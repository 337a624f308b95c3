"""Rate limits for the whole mesh. Each dispatcher keeps to a share, worked out from all reports.

A limit holds over any window of its period, so a quiet spell earns no burst above it. Reports
are always a little old, so a dispatcher claims a larger share before it uses it, and never uses
what another has claimed.
"""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from agent_reach.rates import Rate
from agent_reach_dispatcher.guards.window import Window

# Long enough for this dispatcher's demand to be reported, and for its share to grow.
_REBALANCED_WITHIN_S: Final = 1


class Usage(NamedTuple):
    """One dispatcher's calls under one limit, in the period up to its report."""

    admitted: int
    asked: int
    period_s: int
    claimed: int = 0  # the most that it will admit in a period, until it reports again


_UNUSED: Final = Usage(0, 0, 0)


class Report(NamedTuple):
    dispatcher: str
    age_s: float
    is_live: bool
    usage: Mapping[str, Usage]


def fair_shares(limit: int, demands: Sequence[int]) -> list[int]:
    """Nobody gets more than it asked for while another wants more, and what is spare is split."""
    shares, left = [0] * len(demands), limit
    by_demand = sorted(range(len(demands)), key=lambda index: demands[index])
    for place, index in enumerate(by_demand):
        shares[index] = min(demands[index], left // (len(demands) - place))
        left -= shares[index]
    for place, index in enumerate(by_demand):
        spare = left // (len(demands) - place)
        shares[index] += spare
        left -= spare
    return shares


class _Limit:
    def __init__(self, rate: Rate) -> None:
        self.rate = rate
        self.share = 0
        # The last two that were reported: by the second, every peer has read the first.
        self.claims: tuple[int, ...] = ()
        self.allowance = 0
        self.unspent_by_others = 0  # the most that the allowance could grow to
        self.admitted, self.asked = Window(rate.period_s), Window(rate.period_s)


class RateLimits:
    def __init__(self, dispatcher: str) -> None:
        self._dispatcher = dispatcher
        self._limits: dict[str, _Limit] = {}
        self._reports: Sequence[Report] = [Report(dispatcher, 0, True, {})]

    def take(self, key: str, rate: Rate, now: float) -> float:
        """Count a call and return 0, or return the seconds until one may be made."""
        limit = self._limits.get(key)
        if limit is None or limit.rate.period_s != rate.period_s:
            limit = self._limits[key] = _Limit(rate)
            self._allot(key, limit)
        elif limit.rate != rate:
            limit.rate, limit.claims = rate, ()
            self._allot(key, limit)
        limit.asked.add(now)
        if limit.admitted.count(now) >= limit.allowance:
            wait_s = limit.admitted.next_expiry_s(now)
            mesh_has_room = limit.admitted.count(now) < limit.unspent_by_others
            return min(wait_s, _REBALANCED_WITHIN_S) if mesh_has_room else wait_s
        limit.admitted.add(now)
        return 0

    def give_back(self, key: str) -> None:
        if limit := self._limits.get(key):
            limit.admitted.take_back()

    def usage(self, now: float) -> dict[str, Usage]:
        """What to report. It claims the present shares."""
        self._limits = {key: limit for key, limit in self._limits.items() if limit.asked.count(now)}
        usage = {}
        for key, limit in self._limits.items():
            limit.claims = (limit.claims[-1], limit.share)
            counts = limit.admitted.count(now), limit.asked.count(now)
            usage[key] = Usage(*counts, limit.rate.period_s, limit.share)
        return usage

    def rebalance(self, reports: Sequence[Report]) -> None:
        """`reports` has this dispatcher's own, and is in an order that all of them agree on."""
        self._reports = reports
        for key, limit in self._limits.items():
            self._allot(key, limit)

    def _allot(self, key: str, limit: _Limit) -> None:
        demands: dict[str, int] = {}
        spent_by_gone = spent_by_peers = held_by_peers = 0
        for report in self._reports:
            usage = report.usage.get(key, _UNUSED)
            admitted = usage.admitted if report.age_s < usage.period_s else 0
            if not report.is_live:  # a restart must not reset a daily limit
                spent_by_gone += admitted
                continue
            demands[report.dispatcher] = usage.asked
            if report.dispatcher != self._dispatcher:
                spent_by_peers += admitted
                held_by_peers += max(admitted, usage.claimed)
        left = max(limit.rate.calls - spent_by_gone, 0)
        shares = fair_shares(left, list(demands.values()))
        limit.share = shares[list(demands).index(self._dispatcher)]
        limit.claims = limit.claims or (limit.share,)
        limit.unspent_by_others = left - spent_by_peers
        limit.allowance = min(limit.share, *limit.claims, left - held_by_peers)
