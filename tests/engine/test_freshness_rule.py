"""When a record still holds, and what it says when it does not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.engine.state.freshness import as_loaded, why_outdated
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import ActionKey, Input, Record

FILE, MODE = Input("content", "/p/a"), Input("environment", "MODE")
INPUTS = [FILE, Input("listing", "/p/b"), MODE]
FINGERPRINTS = st.fixed_dictionaries(dict.fromkeys(INPUTS, st.sampled_from("01")))
DIGESTS = st.sampled_from("01")
KEYS = st.builds(ActionKey, DIGESTS, DIGESTS, case=DIGESTS)
KEY = ActionKey("0", "0")


def record_of(inputs, key=KEY, status="passed", exit_code=0, **fields):
    outcome = Outcome(status=status, exit_code=exit_code, started=10)
    return Record(key=key, outcome=outcome, cause=Cause("new"), inputs=inputs, **fields)


def against(present):
    return lambda inputs: [i for i, then in inputs.items() if present[i] != then]


@given(KEYS, KEYS, FINGERPRINTS, FINGERPRINTS, st.booleans(), st.integers(0, 30))
def test_a_record_holds_exactly_when_nothing_differs(then, key, recorded, present, raced, now):
    record = record_of(recorded, then, raced_paths=frozenset(["/p/a"] if raced else []))
    cause = why_outdated(record, key, against(present), max_age=10, now=now, root="/p")
    assert (cause is None) == (then == key and recorded == present and not raced and 10 <= now < 20)


@pytest.mark.parametrize(
    ("key", "changes", "now", "cause"),
    [
        (KEY, {}, 10, None),
        (ActionKey("1", "1"), {FILE: "1"}, 10, Cause("definition")),
        (ActionKey("0", "1"), {FILE: "1"}, 10, Cause("environment")),
        (ActionKey("0", "0", case="1"), {}, 10, Cause("changed")),
        (KEY, {FILE: "1", MODE: "1"}, 10, Cause("changed", ("a",))),
        (KEY, {MODE: "1"}, 10, Cause("environment", ("$MODE",))),
        (KEY, {}, 20, Cause("expired")),
        (KEY, {}, 9, Cause("expired")),
    ],
)
def test_the_most_telling_cause_is_given(key, changes, now, cause):
    recorded = dict.fromkeys(INPUTS, "0")
    present = against(recorded | changes)
    assert why_outdated(record_of(recorded), key, present, max_age=10, now=now, root="/p") == cause


@pytest.mark.parametrize(
    ("status", "exit_code", "reused"),
    [
        ("passed", 0, True),
        ("failed", 1, True),
        ("failed", -11, True),
        ("error", None, False),
        *(("failed", code, False) for code in (-9, 137, 247, -15, 143)),
    ],
)
def test_errors_and_kills_are_not_reused_by_another_process(status, exit_code, reused):
    record = as_loaded(record_of({}, status=status, exit_code=exit_code))
    assert (
        why_outdated(record, KEY, against({}), max_age=None, now=10, root="/p") is None
    ) == reused
