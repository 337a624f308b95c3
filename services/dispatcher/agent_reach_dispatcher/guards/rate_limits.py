"""Rate limits for the whole mesh. Each dispatcher keeps to a share, worked out from all reports.

A limit holds over any window of its period, so a quiet spell earns no burst above it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agent_reach.rates import Rate
from agent_reach_dispatcher.guards.window import Window


class Usage(NamedTuple):
    """One dispatcher's calls under one limit, in the period up to its report."""

    admitted: int
    asked: int
    period_s: int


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
        self.allowance = 0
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
            limit.allowance = self._allowance(key, rate)
        elif limit.rate != rate:
            limit.rate, limit.allowance = rate, self._allowance(key, rate)
        limit.asked.add(now)
        if limit.admitted.count(now) >= limit.allowance:
            return limit.admitted.next_expiry_s(now)
        limit.admitted.add(now)
        return 0

    def usage(self, now: float) -> dict[str, Usage]:
        self._limits = {key: limit for key, limit in self._limits.items() if limit.asked.count(now)}
        return {
            key: Usage(limit.admitted.count(now), limit.asked.count(now), limit.rate.period_s)
            for key, limit in self._limits.items()
        }

    def rebalance(self, reports: Sequence[Report]) -> None:
        """`reports` has this dispatcher's own, and is in an order that all of them agree on."""
        self._reports = reports
        for key, limit in self._limits.items():
            limit.allowance = self._allowance(key, limit.rate)

    def _allowance(self, key: str, rate: Rate) -> int:
        live, demands, spent_by_live, spent_by_gone = [], [], 0, 0
        for report in self._reports:
            usage = report.usage.get(key)
            admitted = usage.admitted if usage and report.age_s < usage.period_s else 0
            if report.is_live:
                live.append(report.dispatcher)
                demands.append(usage.asked if usage else 0)
                spent_by_live += admitted if report.dispatcher != self._dispatcher else 0
            else:  # a restart must not reset a daily limit
                spent_by_gone += admitted
        left = max(rate.calls - spent_by_gone, 0)
        return min(fair_shares(left, demands)[live.index(self._dispatcher)], left - spent_by_live)
