"""The files of a report, and the digest that other programs recompute."""

import hashlib
import json
import os

import pytest

from eb_daemon.kinds.script import Script
from eb_daemon.model.check import Check
from eb_daemon.model.config import Config
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.reports import github
from eb_daemon.reports.digest import definition_digest
from eb_daemon.reports.ending import Ending
from eb_daemon.reports.files import remove_check_files, stems, write_check_files
from eb_daemon.reports.run import write_run_report


def check_in(folder, **fields):
    definition = Script(schema_version=1, id="a", description="d", **fields)
    return Check(definition, folder / "a.yaml", "a.yaml", b"yaml")


@pytest.mark.parametrize(
    ("script_path", "tail"),
    [
        (None, b""),
        ("a.py", b"\0\0\0\0\0\0\0\x11referenced-script\0\0\0\0\0\0\0\2py"),
        ("gone.py", b"\0\0\0\0\0\0\0\x1dreferenced-script-unavailable\0\0\0\0\0\0\0\0"),
    ],
)
def test_the_digest_has_the_published_framing(tmp_path, script_path, tail):
    (tmp_path / "a.py").write_text("py")
    framed = b"eval-banana/check-definition-sha256/v1\0"
    framed += b"\0\0\0\0\0\0\0\x0fdefinition.yaml\0\0\0\0\0\0\0\4yaml" + tail
    digest = definition_digest(check_in(tmp_path, script_path=script_path))
    assert digest == f"sha256:{hashlib.sha256(framed).hexdigest()}"


def test_only_ids_that_a_file_system_could_not_keep_get_a_hash():
    names = stems(["plain", "x" * 244, "y" * 245, "y" * 246, "Same", "same"])
    assert [name for name, stem in names.items() if name == stem] == ["plain", "x" * 244]
    assert len({stem.lower() for stem in names.values()}) == 6
    assert max(len(f"{stem}.stdout.txt") for stem in names.values()) == 255


def test_a_checks_files_follow_its_latest_outcome(tmp_path):
    check, long = check_in(tmp_path), "a" + "é" * 2000
    write_check_files(tmp_path, "a", check, Outcome(status="failed", stderr=long, prompt="p"))
    notice, tail = json.loads((tmp_path / "a.json").read_text())["stderr"].split("\n")
    assert "checks/a.stderr.txt" in notice
    assert (tail, (tmp_path / "a.stderr.txt").read_text()) == (long[1:], long)
    write_check_files(tmp_path, "a", check, Outcome(status="passed", stdout="ok"))
    assert sorted(os.listdir(tmp_path)) == ["a.json", "a.stdout.txt"]
    remove_check_files(tmp_path, "a")
    assert os.listdir(tmp_path) == []


def test_unjudged_checks_count_and_earn_nothing(tmp_path):
    results = [(check_in(tmp_path), Outcome(status="passed"))]
    write_run_report(tmp_path, "live", Project(tmp_path, Config()), results, 1, 2, unjudged=2)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["total_checks"], report["percentage"], report["run_passed"]) == (3, 33.3, False)


def test_a_checks_words_stay_inside_code_in_markdown(tmp_path):
    place = Location("a.txt", 3, message="`<img>`\n# big")
    outcome = Outcome(status="failed", reason="```\n<img>\x1b", locations=(place,))
    results = [(check_in(tmp_path), outcome)]
    write_run_report(tmp_path, "live", Project(tmp_path, Config()), results, 1, 2)
    text = (tmp_path / "report.md").read_text()
    assert "- At: `a.txt:3` `` `<img>` # big ``\n" in text
    assert "````text\n```\n<img>\\x1b\n````\n" in text


def test_the_job_summary_stays_within_githubs_limit(tmp_path):
    problems = [Problem("error", "é" * 100)] * 100
    ending = Ending("config_error", Project(tmp_path, Config()), problems)
    cut = github.summary(ending, github.SUMMARY_BYTES - 1000)
    assert 500 < len(cut) <= 1000
    assert cut.decode().endswith("report.md.\n")
