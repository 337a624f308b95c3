import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach.rates import Rate
from agent_reach_dispatcher.guards.rate_limits import RateLimits, Report, Usage, fair_shares

DAILY = Rate(100, 86_400)


def exchange(dispatchers, now):
    reports = [Report(name, 0, True, each.usage(now)) for name, each in dispatchers.items()]
    for each in dispatchers.values():
        each.rebalance(reports)


def taken(limits, count, rate=DAILY, now=0):
    return sum(limits.take("k", rate, now) == 0 for _ in range(count))


@given(st.integers(0, 1000), st.lists(st.integers(0, 1000), min_size=1, max_size=8))
def test_shares_add_up_to_the_limit_and_starve_nobody(limit, demands):
    shares = fair_shares(limit, demands)

    assert sum(shares) == limit
    assert sum(map(min, shares, demands)) == min(limit, sum(demands))
    for share, demand in zip(shares, demands, strict=True):
        assert share >= min(demand, limit // len(demands))


@pytest.mark.parametrize("loads", [(3,), (3, 3), (5, 0), (5, 1, 0), (1, 1, 1, 1)])
def test_dispatchers_together_keep_to_the_limit(loads):
    dispatchers = {str(number): RateLimits(str(number)) for number in range(len(loads))}
    total = 0
    for tick in range(1000):
        if tick % 25 == 0:
            exchange(dispatchers, tick / 100)
        for limits, load in zip(dispatchers.values(), loads, strict=True):
            total += taken(limits, load, Rate(100, 1), tick / 100)

    assert total == pytest.approx(1000, rel=0.1)


def test_the_wait_is_short_while_only_this_dispatchers_share_is_spent():
    dispatchers = {name: RateLimits(name) for name in "ab"}
    exchange(dispatchers, 0)
    busy = dispatchers["a"]

    assert taken(busy, 100) == 50
    assert 0 < busy.take("k", DAILY, 0) <= 1
    for _ in range(3):
        exchange(dispatchers, 0)
    assert taken(busy, 100) == 50
    assert busy.take("k", DAILY, 0) == pytest.approx(86_400)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.permutations("abc"), st.lists(st.integers(0, 60), max_size=3))))
def test_old_reports_never_let_the_mesh_exceed_the_limit(rounds):
    dispatchers = {name: RateLimits(name) for name in "abc"}
    exchange(dispatchers, 0)
    table, total = {name: Report(name, 0, True, {}) for name in "abc"}, 0
    for order, bursts in rounds:
        for name in order:
            for caller, burst in zip(order, bursts, strict=False):
                total += taken(dispatchers[caller], burst)
            table[name] = Report(name, 0, True, dispatchers[name].usage(0))
            dispatchers[name].rebalance(list(table.values()))

    assert total <= 110


def test_what_a_departed_dispatcher_spent_stays_spent_for_the_period():
    for age_s, left in ((60, 30), (86_401, 100)):
        limits = RateLimits("new")
        gone = Report("old", age_s, False, {"k": Usage(70, 70, 86_400)})
        limits.rebalance([Report("new", 0, True, {}), gone])

        assert taken(limits, 200) == left


def test_a_changed_limit_counts_what_was_spent_before():
    limits = RateLimits("only")
    taken(limits, 100)

    assert taken(limits, 100, Rate(130, 86_400)) == 30
