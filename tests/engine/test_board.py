"""A snapshot and the events after it add up to the status, however slowly they are read."""

import json

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eb_daemon.engine.board import MAX_BACKLOG, Board, encode_line
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import Cause, Verdict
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


def snapshot(board):
    return json.loads(encode_line(board.status()))


async def read_once(feed, replica):
    events = [json.loads(line) for line in (await feed.take()).splitlines()]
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


def play(board, changes):
    for name, *arguments in changes:
        if name == "threshold":
            (board.threshold,) = arguments
        elif name == "flood":
            board.publish("incident", incident="x" * MAX_BACKLOG)
        else:
            getattr(board, name)(*arguments)
    board.announce_if_settled()


@settings(max_examples=150)
@given(ROUNDS, ROUNDS, st.data())
def test_a_snapshot_plus_events_equals_the_status(before, after, data):
    async def main():
        board = Board()
        for changes in before:
            play(board, changes)
        with board.feed() as quick, board.feed() as slow:
            replicas = {feed: Replica(snapshot(board)) for feed in (quick, slow)}
            for number, changes in enumerate(after, 1):
                play(board, changes)
                slow_reads = number == len(after) or data.draw(st.booleans())
                for feed in (quick, slow) if slow_reads else (quick,):
                    while not feed.empty:
                        await read_once(feed, replicas[feed])
                    assert replicas[feed].status() == snapshot(board)

    anyio.run(main)


@pytest.mark.anyio
async def test_only_the_reader_that_falls_behind_gets_a_resync():
    board = Board()
    with board.feed() as quick, board.feed() as slow:
        keeping_up, behind = Replica(snapshot(board)), Replica(snapshot(board))
        for number in range(20):
            board.show(verdict("a", reason=str(number) * (MAX_BACKLOG // 10)))
            assert await read_once(quick, keeping_up) == ["verdict"]
        assert await read_once(slow, behind) == ["resync"]
        board.remove("a")
        assert await read_once(slow, behind) == ["removed"]


@pytest.mark.anyio
async def test_what_changes_nothing_is_no_event():
    board = Board()
    changes = [("show", verdict("a")), ("remove", "b"), ("report", "t", [Problem("error", "x")])]
    play(board, changes)
    assert board.seq == 3
    play(board, changes)
    assert board.seq == 3
