"""The tracer follows from what the script did last time."""

import pytest

from eb_daemon.execution.tracing.select import choose_tracer, notes_after

PLAIN, BLIND, OBSTRUCTED = (False, False), (True, False), (False, True)


def tracers_of(runs, has_strace=True):
    """For `(script, what each attempt shows...)`, the tracers of each run's attempts."""
    notes, used = (), []
    for script, *attempts in runs:
        used.append([])
        for blind, obstructed in attempts:
            tracer = choose_tracer(notes, script, traced=True, has_strace=has_strace)
            used[-1].append(tracer)
            notes = notes_after(notes, script, blind=blind, obstructed=obstructed)
    return used


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([("a", PLAIN), ("a", PLAIN)], [["prefix"], ["prefix"]]),
        ([("a", BLIND, BLIND), ("a", BLIND)], [["prefix", "strace"], ["strace"]]),
        ([("a", BLIND, BLIND), ("b", PLAIN)], [["prefix", "strace"], ["prefix"]]),
        ([("a", BLIND, PLAIN), ("a", PLAIN)], [["prefix", "strace"], ["prefix"]]),
        ([("a", OBSTRUCTED, BLIND), ("a", BLIND)], [["prefix", "audit"], ["audit"]]),
        (
            [("a", BLIND, OBSTRUCTED, BLIND), ("b", PLAIN)],
            [["prefix", "strace", "audit"], ["prefix"]],
        ),
    ],
)
def test_the_cheapest_tracer_that_sees_everything_is_chosen(runs, expected):
    assert tracers_of(runs) == expected


def test_without_strace_every_run_is_audited():
    assert tracers_of([("a", BLIND), ("a", BLIND)], has_strace=False) == [["audit"], ["audit"]]


def test_a_run_that_nobody_looks_at_is_not_traced():
    notes = notes_after((), "a", blind=True, obstructed=False)
    assert choose_tracer(notes, "a", traced=False, has_strace=True) == "none"
