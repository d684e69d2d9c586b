"""The engine's decisions, for any facts that they can be given."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.engine import decisions
from eb_daemon.engine.decisions import MAX_RERUNS, Doubt, conclude, why_outdated
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import Identity, Input, Record
from eb_daemon.model.verdict import Cause, Counts

PATHS = st.frozensets(st.sampled_from(["/p/a", "/p/b", "/p/c"]))
RESULTS = st.sampled_from(["passed", "failed", "error"])
RUNS = st.fixed_dictionaries(
    {"status": RESULTS, "exact": st.booleans(), "disturbed": PATHS, "self_changed": PATHS}
)
INPUTS = [Input("content", "/p/a"), Input("listing", "/p/b"), Input("environment", "MODE")]
FINGERPRINTS = st.fixed_dictionaries(dict.fromkeys(INPUTS, st.sampled_from("01")))
IDENTITIES = st.builds(Identity, st.sampled_from("01"), st.sampled_from("01"))


@given(IDENTITIES, IDENTITIES, FINGERPRINTS, FINGERPRINTS, st.booleans(), st.integers(0, 30))
def test_a_record_holds_exactly_when_nothing_differs(then, identity, recorded, present, doubt, now):
    record = Record(
        identity=then,
        outcome=Outcome(status="passed", started=10),
        cause=Cause("new"),
        inputs=recorded,
        doubted=Cause("changed") if doubt else None,
    )
    cause = why_outdated(record, identity, present.get, max_age=10, now=now, root="/p")
    assert (cause is None) == (
        then == identity and recorded == present and not doubt and 10 <= now < 20
    )


def test_only_an_idle_check_with_no_reason_to_run_is_current():
    for facts in itertools.product([False, True], repeat=4):
        running, outdated, requested, waits = facts
        state = decisions.state_of(
            running=running, outdated=outdated, requested=requested, waits=waits
        )
        assert (state == "current") == (not any(facts[:3]))
        assert (state == "stale") == (facts == (False, True, False, True))


@given(st.lists(RUNS, min_size=1, max_size=12), PATHS)
def test_a_disturbed_run_is_believed_only_for_paths_shown_to_be_its_outputs(runs, tracked):
    doubt = Doubt()
    for number, run in enumerate(runs):
        conclusion = conclude(doubt, **run, may_be_outputs=lambda paths: paths - tracked)
        if not conclusion.unsettled:
            assert run["disturbed"] == conclusion.outputs
        if conclusion.outputs:
            assert not run["exact"] and doubt.alone and conclusion.outputs.isdisjoint(tracked)
            assert number >= 2
            assert all(conclusion.outputs <= r["disturbed"] for r in runs[number - 2 : number])
        doubt = conclusion.doubt


@given(st.lists(RUNS, min_size=MAX_RERUNS, max_size=MAX_RERUNS))
def test_reruns_end_in_belief_or_parking(runs):
    doubt, believed = Doubt(), False
    for run in runs:
        conclusion = conclude(doubt, **run, may_be_outputs=lambda paths: paths)
        doubt, believed = conclusion.doubt, believed or not conclusion.unsettled
    assert believed or doubt.parked


@given(RESULTS, RESULTS)
def test_a_run_that_changed_its_input_stands_when_its_status_repeats(first, second):
    facts = {"exact": True, "disturbed": (), "self_changed": {"/p/a"}, "may_be_outputs": set}
    conclusion = conclude(Doubt(), first, **facts)
    assert conclusion.unsettled == {"/p/a"}
    assert bool(conclude(conclusion.doubt, second, **facts).unsettled) == (first != second)


@given(*[st.integers(0, 3)] * 5, st.booleans())
def test_green_at_full_threshold_means_that_every_check_passed(p, f, e, pending, stale, errors):
    counts = Counts(p + f + e + pending + stale, p, f, e, pending, stale)
    green = decisions.is_green(counts, has_errors=errors, threshold=1.0)
    assert green == (0 < p == counts.total and not errors)
