"""Which of a failing check's findings are new."""

import re
from pathlib import Path
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.baselines.findings import findings_of, new_findings
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.model.verdict import Verdict

ROOT = "/tmp/project"


def failure(*places, reason=None, type="deterministic", status="failed", **details):
    """Each place is `path:line: message`. As in a script, the last one is the reason."""
    split = [place.split(":", 2) for place in places]
    return Verdict(
        check_id="c",
        type=type,
        description="",
        source_path="eval_checks/c.yaml",
        tags=(),
        state="current",
        status=status,
        reason=reason or places[-1],
        details=details,
        locations=tuple(Location(path, int(line), None, text[1:]) for path, line, text in split),
        cause=Cause("new"),
    )


def whats_new(before, now, printed=("", "")):
    outcomes = [Outcome(status="failed", stdout=text) for text in printed]
    keys = map(findings_of, (before, now), outcomes, [ROOT] * 2)
    found = new_findings(*keys, now, outcomes[1], ROOT)
    if found is None:
        return []
    reason, locations = found
    return [*filter(None, [reason]), *(f"{at.path}:{at.line}: {at.message}" for at in locations)]


@pytest.mark.parametrize(
    ("before", "now", "new"),
    [
        (["a:1: x"], ["a:9: x"], []),
        (["a:1: x", "b:1: y"], ["a:1: x"], []),
        (["a:1: x"], ["a:1: x", "b:1: x"], ["b:1: x"]),
        (["a:1: x"], ["a:1: y"], ["a:1: y"]),
        (["a:1: 2 > 1"], ["a:1: 3 > 1"], ["a:1: 3 > 1"]),
        (["a:5: x"], ["a:2: x", "a:5: x"], ["a:2: x"]),
        (["a:5: x"], ["a:2: x", "a:6: x"], ["a:2: x", "a:6: x"]),
        (["a:9: redefined from line 3"], ["a:11: redefined from line 5"], []),
        (["a:9: first in b.py:3:1"], ["a:9: first in b.py:14:1"], []),
        (["a:1: got <A at 0x7f01>"], ["a:1: got <A at 0x7fee>"], []),
        (["a:1: no /tmp/pytest-1/x"], ["a:1: no /tmp/pytest-2/x"], []),
        ([f"a:1: no {ROOT}/x"], [f"a:1: no {ROOT}/y"], [f"a:1: no {ROOT}/y"]),
    ],
)
def test_a_finding_is_new_if_its_path_or_message_is(before, now, new):
    assert whats_new(failure(*before), failure(*now)) == new


@pytest.mark.parametrize(
    ("places", "before", "now", "is_new"),
    [
        ([], "3 rows are wrong", "3 rows are wrong", False),
        ([], "3 rows are wrong", "4 rows are wrong", True),
        ([], "1 failed in 0.31s", "1 failed in 1.02s", False),
        ([], "2026-01-05 10:00:00,123 ERROR no", "2026-01-05 10:07:41,900 ERROR no", False),
        ([], "3 rows are wrong", "Timed out after 600 s", True),
        (["a:1: unused"], "Found 2 errors", "Found 1 error", False),
        (["a:1: unused"], "unused (and 3 more)", "unused", False),
        (["a:1: unused"], "a:1: unused", "the schema is gone", True),
    ],
)
def test_a_reason_is_a_finding_unless_it_only_sums_up_the_others(places, before, now, is_new):
    found = whats_new(failure(*places, reason=before), failure(*places, reason=now))
    assert found == [now] * is_new


@pytest.mark.parametrize(
    ("before", "now", "is_new"),
    [
        ("alpha is wrong", "beta is wrong", True),
        ("row 3 is wrong", "row 4 is wrong", True),
        ("a is wrong\nb is wrong", "b is wrong\na is wrong", False),
        ("a is wrong\nb is wrong", "b is wrong", False),
        ("", "status: not ok", True),
        ("", "ok 3 - gamma\ndelta: ok\n✓ omega\n-----\n..F.", False),
        ("Checked 41 files", "Checked 42 files", False),
        ("Found 3 errors:", "Found 4 errors:", True),
        ("Found 3 errors:", "Found 1 error:", False),
        ("2 rows are wrong", "1 row is wrong", False),
        ("1 failed, 12 passed", "1 failed, 13 passed", False),
        (f"order {UUID(int=1)} is wrong", f"order {UUID(int=2)} is wrong", True),
        (f"run {UUID(int=1)}", f"run {UUID(int=2)}", False),
        (f"error in request {UUID(int=1)}", f"error in request {UUID(int=2)}", False),
        ("took 0.31s, a failed", "took 1m 2.5s, a failed", False),
        ("elapsed: 0.0123", "elapsed: 9.1e-05", False),
        ("[23:59:59.101] a is wrong", "[00:00:02.7] a is wrong", False),
        ("Mon Jan  5 10:00:00 2026", "Tue Jan  6 09:00:00 2026", False),
        ("now=1767607200.25 pid 7 seed=1", "now=1767607299.5 pid 8123 seed=2", False),
        (
            "no <A object at 0x7f01>, 0x55d0c0ffee00",
            "no <A object at 0x7fee>, 0x55d0c0ffef10",
            False,
        ),
        ("in /tmp/a1/x and out/tmpab12cd34", "in /tmp/b2/x and out/tmpzz_9y8x7", False),
        ("127.0.0.1:40001 refused, 12.5 it/s", "127.0.0.1:51234 refused, 9 it/s", False),
        ("missing: {'a', 'b'}", "missing: {'b', 'a'}", False),
        ("missing: {'a', 'b'}", "missing: {'c', 'a'}", True),
        ("ab\n[... 5 bytes left out ...]\nyz", "a\n[... 7 bytes left out ...]\nxyz", False),
    ],
)
def test_a_line_without_a_location_is_a_finding_less_what_differs_anyway(before, now, is_new):
    verdict, printed = failure(reason="FAILED"), (f"{before}\nFAILED", f"{now}\nFAILED")
    assert whats_new(verdict, verdict, printed) == [now] * is_new


def test_lines_count_beside_locations_and_beyond_the_last_that_is_listed():
    def new(before, now):
        verdicts = (failure(*[x for x in lines if ":" in x][:100]) for lines in (before, now))
        return whats_new(*verdicts, ("\n".join(before), "\n".join(now)))

    assert new(["alpha is wrong", "a2:1: x"], ["beta is wrong", "a2:7: x"]) == ["beta is wrong"]
    assert new(["a:1: x"], ["b:1: y", "a:1: x"]) == ["b:1: y"]
    summed = failure("a:1: x", reason="FAILED")
    assert whats_new(summed, summed, ("a: FAILED", "b: FAILED")) == ["b: FAILED"]
    many = [f"a:{number}: wrong {number}" for number in range(1, 120)]
    assert new([*many, "a:200: x"], [*many, "a:200: y"]) == ["a:200: y"]


def test_fixing_the_last_complaint_does_not_make_the_one_before_it_new():
    before, now = failure(reason="b is wrong"), failure(reason="a is wrong")
    assert whats_new(before, now, ("a is wrong\nb is wrong", "a is wrong")) == []
    assert whats_new(before, now, ("b is wrong", "a is wrong")) == ["a is wrong"]


def test_a_passing_test_that_is_added_to_a_failing_suite_is_no_finding():
    report = (Path(__file__).parents[1] / "kinds/tool_output/captured/pytest.stdout").read_text()
    grown = re.sub(r"\d+(?= items| passed)", "99", report).replace(">  ", "    pass\n>  ")
    verdict = failure("a:1: x")
    assert grown != report and whats_new(verdict, verdict, (report, grown)) == []


def test_the_run_is_part_of_a_rules_finding():
    def runs(*ids, first=1):
        places = [f"log:{first + n}: Too long." for n in range(len(ids))]
        return failure(*places, type="length", failures=[{"subject": str(each)} for each in ids])

    one, two = UUID(int=1), UUID(int=2)
    assert whats_new(runs(0, 1), runs(4, 5)) == ["log:1: Too long.", "log:2: Too long."]
    assert whats_new(runs(0, 1), runs(1, first=7)) == []
    assert whats_new(runs(one), runs(two)) == ["log:1: Too long."]


def test_a_judge_that_rewords_its_complaint_has_found_nothing_new():
    before = failure("a:1: It lacks a price.", type="harness_judge")
    reworded = failure("a:2: No price is given.", "a:7: Nor here.", type="harness_judge")
    assert whats_new(before, reworded) == []
    assert whats_new(before, failure("b:1: Rude.", type="harness_judge")) == ["b:1: Rude."]


@pytest.mark.parametrize("listed", [20, 100])
def test_a_list_that_was_cut_short_hides_no_new_finding_and_invents_none(listed):
    def cut(numbers):
        places = [f"a:{number}: wrong {number}" for number in numbers]
        verdict = failure(*places[:listed], **({"failed": len(places)} if listed == 20 else {}))
        return verdict, "\n" * len(places)

    def new(numbers):
        (before, then), (now, total) = cut(range(1, 150)), cut(numbers)
        return whats_new(before, now, printed=(then, total))

    assert new(range(5, 150)) == []
    assert new([999, *range(5, 150)]) == ["a:999: wrong 999"]
    assert new(range(1, 151)) != []
    assert listed == 100 or new(range(5, 151)) != []


PLACES = st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy")), min_size=1, max_size=8)


@given(PLACES, PLACES, st.integers(0, 3))
def test_something_is_new_exactly_when_a_finding_occurs_more_often(before, now, shift):
    def verdict(places, first):
        return failure(*(f"{path}:{n}: {text}" for n, (path, text) in enumerate(places, first)))

    worse = any(now.count(place) > before.count(place) for place in now)
    assert bool(whats_new(verdict(before, 1), verdict(now, 1 + shift))) == worse
