"""How the outcomes of cases add up."""

import pytest

from eb_daemon.model.case import CaseCounts
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import Outcome, Usage
from eb_daemon.model.tally import Tally

OUTCOMES = {
    "p": Outcome(status="passed"),
    "f": Outcome(status="failed", reason="two\nlines"),
    "e": Outcome(status="error", reason="broken"),
    "s": Outcome(status="passed", skipped=True),
    "-": None,
}


def tally_of(letters):
    tally = Tally()
    for number, letter in enumerate(letters):
        tally.put(
            str(number), "stale" if letter == "-" else "current", OUTCOMES[letter], Cause("new")
        )
    return tally


@pytest.mark.parametrize(
    ("letters", "rate", "status", "reason"),
    [
        ("ps", 1, "passed", "1 of 1 case passed"),
        ("pff", 1, "failed", "1: two lines (and 1 more case)"),
        ("pfs", 0.5, "passed", "1 of 2 cases passed (50% must pass)"),
        ("pfs", 0.6, "failed", "1: two lines (60% must pass)"),
        ("p" * 19 + "f", 0.95, "passed", "19 of 20 cases passed (95% must pass)"),
        ("fpe", 0, "error", "2: broken (and 1 more case)"),
        ("ss", 0, "failed", "Every case was skipped, so nothing was judged."),
        ("f-", 1, "failed", "0: two lines"),
        ("f-", 0.5, None, None),
    ],
)
def test_the_status_and_the_reason(letters, rate, status, reason):
    outcome = tally_of(letters).outcome(rate, allow_empty=False)
    assert (outcome and outcome.status, outcome and outcome.reason) == (status, reason)


def test_a_case_that_is_replaced_or_removed_leaves_no_trace():
    tally = tally_of("pfes-")
    assert tally.counts == CaseCounts(5, passed=1, failed=1, error=1, skipped=1, stale=1)
    tally.put("1", "queued", Outcome(status="passed", details={"cost_usd": 0.1}), Cause("changed"))
    assert (tally.remove("2"), tally.remove("4"), tally.remove("4")) == (True, True, False)
    assert tally.counts == CaseCounts(3, passed=1, skipped=1, pending=1)
    assert tally.outcome(1, allow_empty=False).details == {"cost_usd": 0.1}
    tally.remove("1")
    assert (tally.state, tally.outcome(1, allow_empty=False).details) == ("current", {})


def test_the_estimate_is_for_the_stale_cases_and_takes_the_mean_for_those_without_a_price():
    tally, cause = tally_of("-"), Cause("new")
    assert tally.estimate is None
    tally.put("a", "current", Outcome(status="passed", details={"cost_usd": 0.1}), cause)
    broken = Outcome(status="error", details={"cost_usd": 0.01}, earlier_usage=Usage(None, 0.3))
    tally.put("b", "stale", broken, cause)
    assert tally.estimate == Usage(None, 0.5)
    tally.remove("0")
    tally.put("b", "current", broken, cause)
    assert tally.estimate == Usage(None, 0.4)
    assert tally.outcome(1, allow_empty=False).details == {"cost_usd": 0.11}
