"""The queue keeps its limits, wastes no slot and loses no check."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.engine.state.queue import Queue, QueueItem, urgency
from eb_daemon.model.outcome import Outcome

LIMITS = {"scripts": 2, "judges": 1, "rules": 2}
ITEMS = st.builds(
    QueueItem,
    st.tuples(st.integers(0, 3)),
    st.text("abc", min_size=1, max_size=3),
    st.sampled_from(sorted(LIMITS)),
    st.just(0.0),
    st.sampled_from(["seen", "unseen", "unknown"]),
    st.booleans(),
    st.just(False),
    st.just(1),
).filter(lambda item: item.writes == "unseen" or not item.alone)


def clash(new, running):
    """A first run may join one that is alone, since it may be of an exact check."""
    return (new.alone and running.writes != "seen") or (running.alone and new.writes == "unseen")


@given(st.lists(ITEMS, unique_by=lambda item: item.name), st.randoms())
def test_every_check_starts_once_within_the_limits_and_no_slot_idles(items, random):
    queue, waiting, running = Queue(), {item.name: item for item in items}, []
    for item in items:
        queue.put(item)
    while waiting or running:
        for (name,) in queue.take(LIMITS, now=0):
            item = waiting.pop(name)
            assert not any(clash(item, other) for other in running)
            running.append(item)
        busy = Counter(item.pool for item in running)
        assert all(busy[pool] <= limit for pool, limit in LIMITS.items())
        for item in waiting.values():
            full = busy[item.pool] == LIMITS[item.pool]
            assert full or any(clash(item, other) for other in running)
        queue.release(running.pop(random.randrange(len(running))).name)


def test_failing_and_quick_checks_start_first_and_paused_ones_wait():
    queue = Queue()
    for name, status, ms in [("slow", "passed", 90), ("quick", "passed", 1), ("red", "failed", 99)]:
        queue.put(QueueItem(urgency(Outcome(status=status, duration_ms=ms)), name, "scripts"))
    queue.put(QueueItem((0, 0), "paused", "scripts", not_before=5))
    assert queue.take({"scripts": 9}, now=4) == [["red"], ["quick"], ["slow"]]
    assert queue.take({"scripts": 9}, now=5) == [["paused"]]
