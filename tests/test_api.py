"""The Python API that an agent's own code calls."""

import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum

import pytest

from eb_daemon import api
from tests.support.transcripts import TRANSCRIPTS


@dataclass
class Answer:
    urgency: float


def test_runs_are_judged_from_any_thread(project):
    project.check("range", type="numeric_range", agent="desk", select="urgency", min=1, max=5)
    daemon = project.start()

    def submit(urgency):
        run = {"output": Answer(urgency), "finished_at": datetime(2026, 3, 1, tzinfo=UTC)}
        return api.submit(run, agent="desk", project=project.root / "eval_checks")

    with ThreadPoolExecutor(3) as threads:
        good, high, odd = threads.map(submit, [2, 7, math.nan])
    assert (good.passed, good.score, good.failures) == (True, 1, ())
    assert high.failures == (
        api.RuleResult("range", "failed", "1-5", 7, "$.urgency", "$.urgency: expected 1-5, got 7."),
    )
    assert not odd.passed
    assert not api.submit({"agent": "dsek", "output": 1}, project=project.root).passed
    with pytest.raises(api.Refused, match="no `output`"):
        api.submit_all([{"output": 1}, {"agent": "desk"}], project=project.root)
    assert daemon.call("runs")["total"] == 4


def test_without_a_daemon_it_says_how_to_start_one(project):
    with pytest.raises(api.NoDaemon, match="eb-daemon start"):
        api.submit({"output": 1}, project=project.root)


def test_it_needs_only_the_standard_library():
    source = (
        "import sys; before = set(sys.modules); import eb_daemon.api\n"
        "print(*{m.partition('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "eb_daemon\n"


def test_submit_takes_a_transcript_that_is_a_list_but_not_several_runs(project):
    daemon = project.start()
    with pytest.raises(api.Refused, match=r"2 runs\. Nothing was stored.*submit_all"):
        api.submit([{"output": 9}, {"output": 1}], project=project.root)
    assert daemon.call("runs")["total"] == 0
    for values in TRANSCRIPTS.values():
        run = values[0] if len(values) == 1 else values
        assert api.submit(run, project=project.root).stored in ("new", "replaced")


def test_an_enum_is_its_value_and_what_has_no_form_in_json_is_named(project):
    project.check("range", type="numeric_range", agent="desk", select="urgency", max=5)
    project.start()
    run = {"agent": "desk", "output": Answer(Enum("Urgency", {"HIGH": 7}).HIGH)}
    assert api.submit(run, project=project.root).failures[0].got == 7
    with pytest.raises(TypeError, match="a value of type `set`"):
        api.submit({"output": Answer({1})}, project=project.root)
