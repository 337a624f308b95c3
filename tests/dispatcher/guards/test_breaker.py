from hypothesis import given
from hypothesis import strategies as st

from agent_reach.v1.rules_pb2 import CircuitBreaker
from agent_reach_dispatcher.guards.breaker import Breaker


def after(outcomes, now=0):
    """A breaker that has seen these calls: x failed, . succeeded, ? said nothing."""
    breaker = Breaker(CircuitBreaker())
    feed(breaker, outcomes, now)
    return breaker


def feed(breaker, outcomes, now):
    for outcome in outcomes:
        assert breaker.admit(now) == 0
        breaker.record(now, breaker.epoch, failed={"x": True, ".": False, "?": None}[outcome])


def admitted(breaker, now):
    return sum(breaker.admit(now) == 0 for _ in range(50))


def test_it_opens_at_half_of_at_least_five_calls_for_thirty_seconds():
    assert after("xxxx").state == after("....xxx").state == after("xxxx????").state == "closed"
    assert after("xxxxx").admit(1) == after("...xxx").admit(1) == 29


def test_failures_older_than_the_window_do_not_count():
    breaker = after("xxxx")
    feed(breaker, "xxxx", 10.1)

    assert breaker.state == "closed"


def test_one_of_fifty_probes_and_its_failure_starts_the_wait_again():
    breaker = after("xxxxx")

    assert admitted(breaker, 30) == 1
    breaker.record(31, breaker.epoch, failed=True)
    assert breaker.admit(31) == 30


def test_a_probe_that_learns_nothing_makes_way_for_another():
    breaker = after("xxxxx")
    feed(breaker, "?", 30)

    assert admitted(breaker, 30) == 1


def test_each_success_of_the_ramp_lets_one_more_in_until_it_closes():
    for successes, at_once in ((0, 2), (5, 7), (20, 50)):
        breaker = after("xxxxx")
        feed(breaker, "." * (1 + successes), 30)

        assert admitted(breaker, 30) == at_once
        assert admitted(breaker, 40) == 50


def test_a_call_from_before_it_opened_is_not_taken_for_the_probe():
    breaker = Breaker(CircuitBreaker())
    slow_calls_epoch = breaker.epoch
    feed(breaker, "xxxxx", 0)
    breaker.admit(30)
    breaker.record(30, slow_calls_epoch, failed=False)

    assert admitted(breaker, 30) == 0


@given(st.lists(st.tuples(st.floats(0, 2), st.sampled_from(["call", "call", True, False, None]))))
def test_no_history_gives_two_probes_or_leaves_it_stuck(steps):
    breaker, now, in_flight = Breaker(CircuitBreaker(min_calls=1, open_s=1)), 0, []
    for pause_s, step in steps:
        now += pause_s
        if step == "call" and not breaker.admit(now):
            in_flight.append(breaker.epoch)
        elif step != "call" and in_flight:
            breaker.record(now, in_flight.pop(0), failed=step)
        assert breaker.state != "probing" or in_flight.count(breaker.epoch) <= 1
    for epoch in in_flight:
        breaker.record(now, epoch, failed=None)

    feed(breaker, "." * 21, now + 2)
    assert breaker.state == "closed"
