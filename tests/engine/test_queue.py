"""The queue keeps its limits, wastes no slot and loses no check."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.engine.queue import Queue, Ticket, urgency
from eb_daemon.model.outcome import Outcome

LIMITS = {"scripts": 2, "judges": 1, "rules": 2}
TICKETS = st.builds(
    Ticket,
    st.tuples(st.integers(0, 3)),
    st.text("abc", min_size=1, max_size=3),
    st.sampled_from(sorted(LIMITS)),
    st.just(0.0),
    st.booleans(),
    st.booleans(),
)


def clash(one, other):
    return (one.alone and other.may_write) or (other.alone and one.may_write)


@given(st.lists(TICKETS, unique_by=lambda ticket: ticket.check_id), st.randoms())
def test_every_check_starts_once_within_the_limits_and_no_slot_idles(tickets, random):
    queue, waiting, running = Queue(), {ticket.check_id: ticket for ticket in tickets}, []
    for ticket in tickets:
        queue.put(ticket)
    while waiting or running:
        for check_id in queue.take(LIMITS, now=0):
            ticket = waiting.pop(check_id)
            assert not any(clash(ticket, other) for other in running)
            running.append(ticket)
        busy = Counter(ticket.pool for ticket in running)
        assert all(busy[pool] <= limit for pool, limit in LIMITS.items())
        for ticket in waiting.values():
            full = busy[ticket.pool] == LIMITS[ticket.pool]
            assert full or any(clash(ticket, other) for other in running)
        queue.release(running.pop(random.randrange(len(running))).check_id)


def test_failing_and_quick_checks_start_first_and_paused_ones_wait():
    queue = Queue()
    for name, status, ms in [("slow", "passed", 90), ("quick", "passed", 1), ("red", "failed", 99)]:
        queue.put(Ticket(urgency(Outcome(status=status, duration_ms=ms)), name, "scripts"))
    queue.put(Ticket((0, 0), "paused", "scripts", not_before=5))
    assert queue.take({"scripts": 9}, now=4) == ["red", "quick", "slow"]
    assert queue.take({"scripts": 9}, now=5) == ["paused"]
