from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from agent_reach.transport.ejection import Ejection
from agent_reach.v1.rules_pb2 import Retry
from agent_reach_dispatcher.guards.retries import Retries
from agent_reach_dispatcher.guards.window import Window


@given(st.lists(st.floats(0, 4), max_size=60))
def test_a_window_counts_its_span_to_within_a_fiftieth(pauses_s):
    window, times = Window(10), []
    for now in accumulate(pauses_s):
        window.add(now)
        times.append(now)
        surely = sum(now - at < 9.799 for at in times)
        assert surely <= window.count(now) <= sum(now - at < 10.001 for at in times)
        assert 0 < window.next_expiry_s(now) <= 10.001


def test_backoff_is_spread_from_nothing_to_a_ceiling_that_doubles():
    retries = Retries(Retry())
    for made, ceiling_s in ((1, 0.1), (2, 0.2), (3, 0.4), (19, 10)):
        waits = [retries.backoff_s(made) for _ in range(500)]

        assert 0 <= min(waits) < 0.1 * ceiling_s
        assert 0.9 * ceiling_s < max(waits) <= ceiling_s


@given(st.integers(0, 200).map(lambda fifth: 5 * fifth))
def test_retries_are_a_fifth_of_recent_calls_and_at_least_ten(calls):
    retries = Retries(Retry())
    for _ in range(calls):
        retries.note_call(0)

    assert sum(retries.spend(1) for _ in range(300)) == max(10, calls // 5)
    assert sum(retries.spend(12) for _ in range(300)) == 10


def test_two_timeouts_in_a_row_eject_for_thirty_seconds():
    ejection = Ejection()

    ejected = [ejection.note(5, timed_out=each) for each in (True, False, True, True)]

    assert ejected == [False, False, False, True]
    assert ejection.until == 35
