"""`make try-model` goes by the plumbing, whatever the model's answers are worth."""

import pytest

from scripts.try_model import install
from scripts.try_model.__main__ import faults


def run(requests, answer="failed", grade="failed"):
    statuses = {"replies": answer, "replies_promise_nothing": grade}
    checks = [{"check_id": c, "cases": [{"id": "a", "status": s}]} for c, s in statuses.items()]
    return checks, requests


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        (run(2), run(0), []),
        (run(2, answer="error"), run(0), ["The first run has no answer for a."]),
        (run(2), run(0, grade="error"), ["The second run has no grade for a."]),
        (run(2), run(1), ["The second run made 1 requests, not 0."]),
        (run(0), run(0), ["The first run made 0 requests, not 2."]),
        (([], 0), run(0), ["The first run has no rows."]),
    ],
)
def test_wrong_answers_are_no_fault_and_missing_or_repeated_ones_are(first, second, wanted):
    assert faults(first, second) == wanted


def test_a_missing_micromamba_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="micromamba is needed"):
        install.llama_server(tmp_path)
