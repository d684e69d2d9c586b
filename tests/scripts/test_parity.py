"""The parity script's own logic. The comparison itself needs eval-banana: `make parity`."""

from pathlib import Path

from scripts.parity.__main__ import faults
from scripts.parity.allowances import ROWS
from scripts.parity.case import Case
from scripts.parity.cases import CASES


def test_every_difference_that_parity_allows_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text()
    rows = [*ROWS, *(case.difference for case in CASES if case.difference)]
    assert [row for row in rows if f"\n| {row} |" not in manual] == []


def test_an_unlisted_difference_is_found_however_deep():
    theirs = {"crashed": True, "report": {"checks": [{"score": 1}]}}
    ours = {"crashed": False, "report": {"checks": [{"score": True}]}}
    (fault,) = faults(Case("x", {}), theirs, ours)
    assert fault.startswith("/report/checks/0/score")


def test_a_listed_difference_must_really_be_there():
    same = {"crashed": False, "status": 0}
    assert list(faults(Case("x", {}, difference="UTF-16", statuses=(1, 0)), same, same))
