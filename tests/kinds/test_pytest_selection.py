"""Which tests and files a run of pytest is given, beside those that are due."""

import pytest

from eb_daemon.kinds.pytest.selection import extent_of, known_ids
from eb_daemon.model.calibration import Calibration
from eb_daemon.model.case import Case
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import ActionKey, Record
from eb_daemon.model.side_effects import Server, SideEffects


def record(calibration, status="passed", servers=()):
    return Record(
        key=ActionKey("", ""),
        outcome=Outcome(status=status),
        cause=Cause("new"),
        inputs={},
        calibration=calibration,
        side_effects=SideEffects(servers),
    )


NEW, UNTRIED, REVERSED = None, record(Calibration()), record(Calibration(True))
DONE = record(Calibration(True, True))
ORDERED = record(Calibration(True, True, needs_all="order"))
IN_FILE = record(Calibration(True, True, needs_file=True))
IMPORTING = record(Calibration(True, True, needs_imports=True))
PAID = record(Calibration(True, True), servers=(Server("api:443", False, True),))
HANGING = record(Calibration(), "error")


@pytest.mark.parametrize(
    ("records", "trial", "tests", "files"),
    [
        ((DONE, DONE, DONE), None, "a1", {"a"}),
        ((NEW, NEW, NEW), None, "a1", None),
        ((UNTRIED, UNTRIED, UNTRIED), None, "a1 a2 b1", None),
        ((REVERSED, REVERSED, DONE), None, "a1", None),
        ((NEW, DONE, DONE), None, "a1 a2", {"a"}),
        ((NEW, NEW, DONE), None, "a1 a2", None),
        ((ORDERED, DONE, DONE), None, "a1 a2 b1", None),
        ((IN_FILE, DONE, DONE), None, "a1 a2", {"a"}),
        ((DONE, ORDERED, DONE), None, "a1", {"a"}),
        ((DONE, IMPORTING, DONE), None, "a1", None),
        ((ORDERED, PAID, HANGING), None, "a1", None),
        ((REVERSED, REVERSED, DONE), "alone", "a1", {"a"}),
        ((IMPORTING, DONE, DONE), "collected", "a1", None),
        ((UNTRIED, UNTRIED, DONE), "reversed", "a1", None),
    ],
)
def test_a_test_runs_without_the_others_only_once_that_has_been_tried(records, trial, tests, files):
    cases = [Case(name, group=name[0].encode()) for name in ("a1", "a2", "b1")]
    extent = extent_of(cases[:1], dict(zip(cases, records, strict=True)), trial=trial, whole=False)
    assert (extent.tests, extent.files) == (set(tests.split()), files)


def test_a_parameter_that_is_named_anew_in_each_run_keeps_its_case():
    expected = [Case(name) for name in ("t[a]", "t[0x1]", "t[0x2]", "u[0x3]", "gone")]
    found = [Case(name) for name in ("t[0x7]", "t[a]", "t[0x8]", "u[0x9]", "new")]
    assert known_ids(found, expected) == ["t[0x1]", "t[a]", "t[0x2]", "u[0x3]", "new"]
