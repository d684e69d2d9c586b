"""A snapshot and the events after it add up to the status, however slowly they are read."""

import json

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eb_daemon.engine.publisher import MAX_BACKLOG, StatusPublisher
from eb_daemon.model.cause import Cause
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol.codec import encode_line
from eb_daemon.protocol.events import IncidentEvent
from tests.support.events import Replica


def verdict(check_id, folder="", state="current", status="passed", reason=None):
    return Verdict(
        check_id=check_id,
        type="deterministic",
        description="",
        source_path=f"{folder}eval_checks/{check_id}.yaml",
        tags=(),
        state=state,
        status=status,
        reason=reason,
        cause=Cause("new"),
    )


def snapshot(publisher):
    return json.loads(encode_line(publisher.status()))


async def read_once(subscription, replica):
    events = [json.loads(line) for line in (await subscription.receive()).splitlines()]
    for event in events:
        replica.apply(event)
    return [event["event"] for event in events]


IDS = st.sampled_from("abcd")
VERDICTS = st.builds(
    verdict,
    IDS,
    st.sampled_from(["", "a/", "z/"]),
    st.sampled_from(["current", "current", "queued", "running", "stale"]),
    st.sampled_from(["passed", "passed", "failed", "error"]),
    st.sampled_from([None, "why", "caf\udce9"]),
)
PROBLEMS = st.builds(Problem, st.sampled_from(["error", "warning"]), st.sampled_from("xy"))
CHANGES = st.one_of(
    st.tuples(st.just("show"), VERDICTS),
    st.tuples(st.just("remove"), IDS),
    st.tuples(st.just("report"), st.sampled_from("tu"), st.lists(PROBLEMS, max_size=2)),
    st.tuples(st.just("threshold"), st.sampled_from([0.0, 0.5, 1.0])),
    st.tuples(st.just("flood")),
)
ROUNDS = st.lists(st.lists(CHANGES, max_size=4), max_size=8)


def play(publisher, changes):
    for name, *arguments in changes:
        if name == "threshold":
            (publisher.threshold,) = arguments
        elif name == "flood":
            publisher.publish(IncidentEvent(incident="x" * MAX_BACKLOG))
        else:
            getattr(publisher, name)(*arguments)
    publisher.announce_if_settled()


@settings(max_examples=150)
@given(ROUNDS, ROUNDS, st.data())
def test_a_snapshot_plus_events_equals_the_status(before, after, data):
    async def main():
        publisher = StatusPublisher()
        for changes in before:
            play(publisher, changes)
        with publisher.subscribe() as quick, publisher.subscribe() as slow:
            replicas = {
                subscription: Replica(snapshot(publisher)) for subscription in (quick, slow)
            }
            for number, changes in enumerate(after, 1):
                play(publisher, changes)
                slow_reads = number == len(after) or data.draw(st.booleans())
                for subscription in (quick, slow) if slow_reads else (quick,):
                    while not subscription.empty:
                        await read_once(subscription, replicas[subscription])
                    assert replicas[subscription].status() == snapshot(publisher)

    anyio.run(main)


@pytest.mark.anyio
async def test_only_the_reader_that_falls_behind_gets_a_resync():
    publisher = StatusPublisher()
    with publisher.subscribe() as quick, publisher.subscribe() as slow:
        keeping_up, behind = Replica(snapshot(publisher)), Replica(snapshot(publisher))
        for number in range(20):
            publisher.show(verdict("a", reason=str(number) * (MAX_BACKLOG // 10)))
            assert await read_once(quick, keeping_up) == ["verdict"]
        assert await read_once(slow, behind) == ["resync"]
        publisher.remove("a")
        assert await read_once(slow, behind) == ["removed"]


@pytest.mark.anyio
async def test_what_changes_nothing_is_no_event():
    publisher = StatusPublisher()
    changes = [("show", verdict("a")), ("remove", "b"), ("report", "t", [Problem("error", "x")])]
    play(publisher, changes)
    assert publisher.seq == 3
    play(publisher, changes)
    assert publisher.seq == 3


@pytest.mark.anyio
@pytest.mark.parametrize("events", [5, 20], ids=["behind", "resync"])
async def test_subscribers_share_the_bytes_of_large_events(events):
    publisher = StatusPublisher()
    with publisher.subscribe() as first, publisher.subscribe() as second:
        for number in range(events):
            publisher.show(verdict("a", reason=f"{number:02}" * (MAX_BACKLOG // 20)))
        assert not first.empty
        while not first.empty:
            assert await first.receive() is await second.receive()
