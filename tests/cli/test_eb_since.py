"""`eb run --since`: only what got worse since an earlier report fails."""

import json
import shutil

import pytest

from tests.support.rules import jsonl
from tests.support.triage import Triage

REPORT = "before/report.json"


def first_run(project, *flags):
    shutil.rmtree(project.root / "before", ignore_errors=True)
    project.cli("eb", "run", "--flat-output", "--output-dir", "before", *flags)
    return json.loads((project.root / REPORT).read_text())


def since(project, *flags, report=REPORT):
    """The exit status, and the lines of the comparison."""
    result = project.cli("eb", "run", "--since", report, *flags)
    assert "Traceback" not in result.stderr
    return result.returncode, result.stdout.partition("report.md\n\n")[2].splitlines()


def test_it_shows_better_and_worse_rows_with_both_outputs(project):
    triage = Triage(project)
    triage.add_judges()
    triage.prompt(a="no", b="no")
    run_id = first_run(project)["run_id"]
    triage.prompt(b="never")
    assert since(project, report="before")[0] == 0
    triage.prompt(b="never", c="\x1b[31m")
    status, lines = since(project)
    assert (status, lines[-10:]) == (
        1,
        [
            "✗ triage has new findings",
            "    1 case got worse:",
            r'    ✗ c (rows.csv:4): Expected "yes", got "\u001b[31m"',
            *("        old: yes", r"        new: \x1b[31m"),
            *("    1 case got better:", "    ✓ a", "        old: no", "        new: yes"),
            f"FAIL Since the run {run_id}: 3 new failures, 3 cases fixed",
        ],
    )
    assert (lines.count("        old: yes"), lines.count("        old: no")) == (3, 3)


def test_an_error_or_a_new_row_that_fails_is_worse_whatever_the_pass_rate(project):
    triage = Triage(project, min_pass_rate=0.1)
    triage.prompt(a="no", b="raise", e="no")
    first_run(project)
    triage.prompt(a="never", b="raise again", e="no")
    assert since(project)[0] == 0
    triage.prompt(a="raise", b="raise")
    assert since(project)[0] == 1
    triage.prompt(e="no")
    triage.rows("bcde")
    status, lines = since(project)
    assert (status, lines[0]) == (1, "✗ triage still passes, but got worse")
    assert "Failed, and no longer judged in triage: a" in lines


def test_checks_without_cases_are_compared_by_status(project):
    project.script("old", "exit('one')")
    project.script("good", "pass")
    first_run(project)
    project.script("old", "exit('two')")
    (project.root / "eval_checks/good.yaml").unlink()
    status, lines = since(project)
    assert (status, lines[:2]) == (
        0,
        ["Failing as before: old", "In the report, and not found now: good"],
    )
    project.script("good", "exit('broke')")
    project.script("new", "exit('bad')")
    project.check("old", type="deterministic", script_path="gone.py")
    status, lines = since(project, "--pass-threshold", "0")
    assert (status, lines[:2]) == (
        1,
        ["✗ good began to fail: broke", "✗ new is new and fails: bad"],
    )
    assert lines[2].startswith("! old became an error: ")
    project.write("eval_checks/broken.yaml", "")
    assert since(project) == (1, [])


def test_a_selection_compares_only_what_it_runs(project):
    triage = Triage(project, min_pass_rate=0.5)
    triage.prompt(a="no", b="no")
    project.script("other", "exit(1)")
    first_run(project)
    status, lines = since(project, "--check-id", "triage", "--case", "a")
    assert (status, lines[:-1]) == (0, ["Failing as before: triage"])
    first_run(project, "--check-id", "triage", "--case", "a")
    assert since(project, "--check-id", "triage")[0] == 1
    assert since(project, "--check-id", "other")[0] == 1


def test_rows_that_were_never_called_prove_nothing(project):
    triage = Triage(project, ids := "abcdefghijkl", concurrency=1)
    triage.prompt(**dict.fromkeys(ids, "raise"))
    first_run(project)
    triage.prompt(l="no")
    status, lines = since(project)
    assert (status, lines[0]) == (1, "✗ triage cannot be compared")
    assert lines[1].startswith("    The report has no verdict on 1 failing case: l.")


def test_the_live_report_proves_nothing_of_rows_that_a_limit_withheld(project):
    triage = Triage(project)
    triage.prompt(a="no", b="no", c="no", d="no")
    daemon = project.start()
    project.cli("eb-client", "run", "triage", "--max-runs", "2")
    daemon.stop()
    assert triage.calls == 2
    assert since(project, report=".eval-banana/results/live")[0] == 1


def test_a_report_without_cases_passes_no_failing_case(project):
    triage = Triage(project)
    triage.prompt(a="no")
    report = first_run(project)
    del report["checks"][0]["cases"], report["checks"][0]["case_counts"]
    project.write(REPORT, json.dumps(report))
    assert since(project)[1][-1].endswith("no new failure, 1 not comparable")
    assert since(project)[0] == 1
    triage.prompt()
    assert since(project)[0] == 0


@pytest.mark.parametrize("of_dataset", [False, True])
def test_a_rules_subjects_are_compared_past_those_that_a_report_lists(project, of_dataset):
    ids = [f"r{n}" for n in range(1200)]
    triage = Triage(project, ids) if of_dataset else None
    source = {"of": "triage"} if of_dataset else {"runs": "runs.jsonl"}
    project.check("rule", type="regex", pattern="yes", **source)

    def write(failing):
        if triage:
            triage.rows(ids, **dict.fromkeys(ids, ""))
            return triage.prompt(**{ids[n]: "no" for n in failing})
        runs = ({"id": i, "output": "no" if n in failing else "yes"} for n, i in enumerate(ids))
        return project.write("runs.jsonl", jsonl(*runs))

    write(range(1100))
    report = first_run(project)
    assert report["checks"][0]["failing_ids"] == ids[:1100]
    write(range(1099))
    status, lines = since(project)
    assert (status, "    ✓ r1099" in lines) == (0, True)
    write({*range(1099), 1150})
    status, lines = since(project)
    assert (status, lines[2].split()[:2]) == (1, ["✗", "r1150"])

    write(range(1100))
    del report["checks"][0]["failing_ids"]
    project.write(REPORT, json.dumps(report))
    assert since(project)[0] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read it: No such file"),
        ("", "it is empty"),
        ("# Report", "it is not JSON"),
        (b"\xff\xfe\xfd", "it is not JSON"),
        ('{"x": ' + "[" * 100_000, "it is not JSON"),
        ("[]", "it is not a report"),
        ('{"schema_version": 1, "checks": [{"id": "a"}]}', "it is not a report"),
        ('{"schema_version": 2, "run_id": "r", "checks": []}', "schema_version"),
    ],
    ids=range(8),
)
def test_an_unusable_report_is_refused_before_any_call(project, content, cause):
    triage = Triage(project)
    if content is not None:
        project.write(REPORT, content)
    result = project.cli("eb", "run", "--since", REPORT)
    assert (result.returncode, triage.calls, result.stdout) == (2, 0, "")
    assert (f"--since {REPORT}: " in result.stderr, cause in result.stderr) == (True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_may_come_from_windows_and_be_overwritten_by_the_run(project, encoding):
    project.script("old", f"open({REPORT!r}, 'w')\nexit(1)")
    text = json.dumps(first_run(project), indent=2).replace("\n", "\r\n")
    project.write(REPORT, text.encode(encoding))
    assert since(project)[0] == 0
