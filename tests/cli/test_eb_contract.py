"""What eval-banana documents about scripts, discovery and judges holds for our `eb`.

Its statements about invalid check files and configs are in tests/project/.
"""

import json
import sys

import pytest

from tests.support.reports import only_run

CONTEXT = "import json, os, pathlib, sys\ncontext = json.load(open(sys.argv[1]))\n"
HEAD = "schema_version: 1\nid: a\ntype: deterministic\ndescription: d\n"


def agent(project, source):
    project.write("agent.py", source)
    command = json.dumps([sys.executable, "agent.py"])
    project.config(f"[harness]\nagent = 'fake'\n[agents.fake]\ncommand = {command}\n")
    project.check("tone", type="harness_judge", instructions="Is it friendly?")


@pytest.mark.parametrize(
    ("source", "status", "exit_code"),
    [
        ("pass", "passed", 0),
        ("raise SystemExit(7)", "failed", 7),
        ("assert False, 'no output'", "failed", 1),
        ("open('missing')", "failed", 1),
        ("def (", "failed", 1),
    ],
)
def test_a_scripts_exit_status_is_its_verdict(project, source, status, exit_code):
    project.script("a", source)
    assert project.cli("eb", "run").returncode == (status != "passed")
    check = only_run(project).check("a")
    assert (check["status"], check["exit_code"]) == (status, exit_code)
    assert check["score"] == (status == "passed")


def test_a_script_that_cannot_run_is_an_error_which_fails_any_threshold(project):
    project.write("eval_checks/a.yaml", f"{HEAD}script_path: gone.py\n")
    assert project.cli("eb", "run", "--pass-threshold", "0").returncode == 1
    run = only_run(project)
    assert (run.report["meets_threshold"], run.report["run_passed"]) == (True, False)
    assert run.check("a")["status"] == "error"
    assert "gone.py" in run.check("a")["error_detail"]


def test_a_script_gets_exactly_the_documented_context(project):
    made = "pathlib.Path(context['output_dir'], 'made.txt').write_text('x')\n"
    project.script("a", f"{CONTEXT}{made}print(json.dumps([len(sys.argv), context]))")
    assert project.cli("eb", "run").returncode == 0
    run = only_run(project)
    assert json.loads(run.check("a")["stdout"]) == [
        2,
        {
            "check_id": "a",
            "description": run.check("a")["description"],
            "project_root": str(project.root),
            "source_path": str(project.root / "eval_checks/a.yaml"),
            "output_dir": str(run.folder / "checks/a"),
        },
    ]
    assert (run.folder / "checks/a/made.txt").read_text() == "x"


def test_script_path_starts_at_the_check_file_and_the_script_in_the_root(project):
    project.config("")
    project.write("pkg/eval_checks/a.yaml", f"{HEAD}script_path: tools/a.py\n")
    project.write("pkg/eval_checks/tools/a.py", "import os\nprint(os.getcwd())")
    project.write("elsewhere/file", "")
    assert project.cli("eb", "run", "--cwd", "elsewhere").returncode == 0
    assert only_run(project).check("a")["stdout"] == f"{project.root}\n"


def test_a_script_inherits_the_environment_with_nothing_added(project):
    project.env.update(SHADE="teal", LC_CTYPE="C.UTF-8")
    project.script("a", f"{CONTEXT}json.dump(dict(os.environ), open('seen.json', 'w'))")
    assert project.cli("eb", "run").returncode == 0
    seen = json.loads((project.root / "seen.json").read_text())
    # macOS gives every process this one.
    assert {k: v for k, v in seen.items() if k != "__CF_USER_TEXT_ENCODING"} == {
        k: v for k, v in project.env.items() if k != "__CF_USER_TEXT_ENCODING"
    }


def test_output_is_saved_only_when_there_is_some(project):
    project.script("loud", "import sys\nprint('out')\nsys.exit('only 3 rows')")
    project.script("quiet", "pass")
    project.cli("eb", "run")
    run = only_run(project)
    saved = {path.name: path.read_text() for path in run.folder.glob("checks/*.txt")}
    assert saved == {"loud.stdout.txt": "out\n", "loud.stderr.txt": "only 3 rows\n"}
    assert "only 3 rows" in (run.folder / "report.md").read_text()


@pytest.mark.parametrize("command", ["run", "validate", "list"])
def test_a_duplicate_id_is_fatal_and_names_both_files(project, command):
    for name in ("one", "two"):
        project.write(f"eval_checks/{name}.yaml", f"{HEAD}script: open('ran', 'w')\n")
    ended = project.cli("eb", command)
    assert ended.returncode == 1
    assert "eval_checks/one.yaml and eval_checks/two.yaml" in ended.stderr
    assert not (project.root / "ran").exists()


def test_check_id_overlooks_other_broken_files_but_not_its_own(project):
    project.script("good", "pass")
    project.write("eval_checks/junk.yaml", "[")
    project.write("eval_checks/a.yaml", f"{HEAD}scrip: pass\n")
    assert project.cli("eb", "run").returncode == 1
    assert project.cli("eb", "run", "--check-id", "good").returncode == 0
    ended = project.cli("eb", "run", "--check-id", "a")
    assert ended.returncode == 1
    assert "`scrip`" in ended.stderr
    assert "junk" not in ended.stderr


def test_a_judge_without_an_agent_stops_everything_up_front(project):
    project.script("a", "open('ran', 'w')")
    project.check("tone", type="harness_judge", instructions="Is it friendly?")
    for command in ("run", "validate"):
        ended = project.cli("eb", command)
        assert ended.returncode == 1
        assert "[harness] agent" in ended.stderr
        assert "--harness-agent" in ended.stderr
    assert not (project.root / "ran").exists()
    assert project.cli("eb", "validate", "--harness-agent", "claude").returncode == 0


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ('{"score": 0, "reason": "Draft."} Hmm. {"score": 1, "reason": "Warm."} Bye.', "passed"),
        ('{"score": 0, "reason": "Curt."}', "failed"),
        ('{"score": 2, "reason": "Great."}', "error"),
        ("Looks fine.", "error"),
    ],
)
def test_a_judges_last_valid_verdict_counts(project, reply, status):
    agent(project, f"print({reply!r})")
    assert project.cli("eb", "run", "--pass-threshold", "0").returncode == (status == "error")
    run = only_run(project)
    check = run.check("tone")
    assert check["status"] == status
    assert (run.folder / check["details"]["raw_response_path"]).read_text() == f"{reply}\n"
    assert "Is it friendly?" in (run.folder / "checks/tone.prompt.txt").read_text()


def test_an_agent_inherits_the_shells_variables(project):
    project.env["FAKE_API_KEY"] = "dummy"
    agent(
        project,
        "import json, os\nprint(json.dumps({'score': 1, 'reason': os.environ['FAKE_API_KEY']}))",
    )
    assert project.cli("eb", "run").returncode == 0
    assert only_run(project).check("tone")["reason"] == "dummy"


def test_a_legacy_llm_table_stops_the_run_and_skills_dir_does_not(project):
    project.script("a", "pass")
    project.config("[llm]\nmodel = 'x'\n")
    ended = project.cli("eb", "run")
    assert (ended.returncode, "[llm]" in ended.stderr) == (1, True)
    project.config("[harness]\nskills_dir = 'skills'\n")
    ended = project.cli("eb", "validate")
    assert (ended.returncode, ended.stderr) == (0, "")


def test_validate_and_list_run_nothing(project):
    project.write("eval_checks/a.yaml", f"{HEAD}script: open('ran', 'w')\n")
    assert project.cli("eb", "validate").stdout == "1 check is valid.\n"
    listed = project.cli("eval-banana", "list").stdout
    assert listed == f"a\tdeterministic\td\t{project.root}/eval_checks/a.yaml\n"
    assert not (project.root / "ran").exists()
    assert not (project.root / ".eval-banana/results").exists()
