"""Which runs are accepted, which files count as outputs, and how long reruns wait."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.engine.state.retry import Backoff, Evidence, RetryState, conclude

F = frozenset({"/p/f"})
PATHS = st.frozensets(st.sampled_from(["/p/a", "/p/b", "/p/c"]))
RESULTS = st.sampled_from(["passed", "failed", "error"])
RUNS = st.builds(
    Evidence,
    status=RESULTS,
    **dict.fromkeys(("changed", "rewritten", "own", "known_rewrites", "by_others"), PATHS),
    artifacts=PATHS,
    untraced=st.booleans(),
    alone=st.booleans(),
)


def runs_until_accepted(**facts):
    retry, rewrites = RetryState(), frozenset()
    for number in range(1, 20):
        conclusion = conclude(retry, Evidence(status="passed", known_rewrites=rewrites, **facts))
        if not conclusion.raced_paths:
            return number, conclusion.outputs
        retry, rewrites = conclusion.retry, conclusion.rewrites
    return None


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, (1, set())),
        ({"own": F}, (2, set())),
        ({"changed": F}, None),
        ({"changed": F, "untraced": True}, None),
        ({"changed": F, "artifacts": F}, None),
        ({"changed": F, "artifacts": F, "untraced": True}, (3, F)),
        ({"changed": F, "artifacts": F, "untraced": True, "by_others": F}, None),
        ({"changed": F, "artifacts": F, "untraced": True, "alone": False}, None),
        ({"rewritten": F, "alone": False}, (2, set())),
        ({"rewritten": F, "untraced": True}, (2, set())),
        ({"rewritten": F, "untraced": True, "alone": False}, None),
        ({"rewritten": F, "untraced": True, "by_others": F}, None),
    ],
)
def test_the_run_that_is_accepted_when_the_same_happens_each_time(facts, expected):
    assert runs_until_accepted(**facts) == expected


def test_an_accepted_run_leaves_nothing_open():
    assert conclude(RetryState("failed"), Evidence(status="passed")).retry == RetryState()


def test_only_the_run_that_decides_on_a_suspect_goes_alone():
    run = Evidence(status="passed", changed=F, artifacts=F, untraced=True)
    first = conclude(RetryState(), run).retry
    assert (first.alone, conclude(first, run).retry.alone) == (False, True)


@given(st.lists(RUNS, min_size=1, max_size=12))
def test_a_raced_run_is_accepted_only_for_paths_shown_to_be_its_outputs(runs):
    retry = RetryState()
    for number, run in enumerate(runs):
        conclusion = conclude(retry, run)
        if not conclusion.raced_paths:
            assert run.changed == conclusion.outputs
        if conclusion.outputs:
            assert run.alone and number >= 2
            for each in runs[number - 2 : number + 1]:
                assert each.untraced
                assert conclusion.outputs <= each.changed & each.artifacts - each.by_others
        retry = conclusion.retry


@given(RESULTS, RESULTS)
def test_a_run_that_changed_its_input_stands_when_its_status_repeats(first, second):
    conclusion = conclude(RetryState(), Evidence(status=first, own=F))
    assert conclusion.raced_paths == F
    again = conclude(conclusion.retry, Evidence(status=second, own=F))
    assert bool(again.raced_paths) == (first != second)


@pytest.mark.parametrize(
    ("backoff", "start_at"),
    [
        (Backoff(1, changed_at=100, ended_at=100), 100),
        (Backoff(2, changed_at=100, ended_at=100), 100.0625),
        (Backoff(5, changed_at=100, ended_at=100), 100.5),
        (Backoff(50, changed_at=100, ended_at=100), 102),
        (Backoff(5, changed_at=999, ended_at=100), 102),
        (Backoff(50, changed_at=999, ended_at=100), 160),
        (Backoff(unexplained=2, ended_at=100), 100),
        (Backoff(unexplained=5, ended_at=100), 101),
        (Backoff(unexplained=50, ended_at=100), 3700),
        (Backoff(50, 50, changed_at=100, ended_at=100, waived=True), -math.inf),
    ],
)
def test_when_the_next_run_may_start(backoff, start_at):
    assert backoff.start_at == start_at
